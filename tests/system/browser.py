"""Headless Chromium, for looking at a report's page as its reader would."""

import base64
import json
import os
import shutil
import struct
from contextlib import contextmanager

import pytest

FLAGS = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync",
         "--disable-background-networking", "--disable-component-update", "--no-proxy-server",
         "--disable-dev-shm-usage", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
         "--window-size=1400,1000"]

FIND_PANEL = """return [...document.querySelectorAll(".panel")]
    .find(panel => panel.querySelector("h3").textContent === arguments[0])"""

# What lies above the time axis. From a copy: Chromium warns of a canvas that is read twice.
READ_PIXELS = """const canvas = arguments[0].querySelector(".plot canvas");
    const copy = new OffscreenCanvas(canvas.width, canvas.height - 20).getContext("2d");
    copy.drawImage(canvas, 0, 0);
    const { data } = copy.getImageData(0, 0, canvas.width, canvas.height - 20);
    return [canvas.width, btoa(Array.from(data, byte => String.fromCharCode(byte)).join(""))];"""


class Browser:
    def __init__(self):
        webdriver = pytest.importorskip("selenium.webdriver")
        chromium, driver = shutil.which("chromium"), shutil.which("chromedriver")
        if not chromium or not driver:
            pytest.skip("chromium and chromedriver are not on PATH")
        options = webdriver.ChromeOptions()
        options.binary_location = chromium
        for flag in FLAGS + ["--no-sandbox"] * (os.geteuid() == 0):
            options.add_argument(flag)
        options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
        options.ignore_local_proxy_environment_variables()
        self.driver = webdriver.Chrome(service=webdriver.chrome.service.Service(driver),
                                       options=options)
        self.actions = lambda: webdriver.ActionChains(self.driver, duration=0)
        self.script = self.driver.execute_script
        self.devtools = self.driver.execute_cdp_cmd

    @contextmanager
    def device(self, width=1400, scheme="light", touch=False):
        self.devtools("Emulation.setDeviceMetricsOverride",
                      dict(width=width, height=1000, deviceScaleFactor=1, mobile=touch))
        self.devtools("Emulation.setTouchEmulationEnabled", dict(enabled=touch))
        self.devtools("Emulation.setEmulatedMedia",
                      dict(features=[dict(name="prefers-color-scheme", value=scheme)]))
        try:
            yield
        finally:
            self.devtools("Emulation.clearDeviceMetricsOverride", {})
            self.devtools("Emulation.setTouchEmulationEnabled", dict(enabled=False))
            self.devtools("Emulation.setEmulatedMedia", dict(features=[]))

    def open(self, path, fragment=""):
        self.driver.get("about:blank")
        self.driver.get(path.as_uri() + fragment)
        self.check_console()
        assert self.script("return performance.getEntriesByName('drawn').length") == 1

    def check_console(self):
        assert [entry["message"] for entry in self.driver.get_log("browser")] == []

    def requests(self):
        """The addresses asked for since the last call."""
        events = [json.loads(entry["message"])["message"]
                  for entry in self.driver.get_log("performance")]
        return [event["params"]["request"]["url"] for event in events
                if event["method"] == "Network.requestWillBeSent"]

    def find(self, selector, within=None):
        return (within or self.driver).find_element("css selector", selector)

    def texts(self, selector):
        return self.script("return [...document.querySelectorAll(arguments[0])]"
                           ".map(element => element.textContent)", selector)

    def panel(self, title):
        panel = self.script(FIND_PANEL, title)
        assert panel, f"no {title} among {self.texts('.panel h3')}"
        return panel

    def pixels(self, title):
        """Rows of (red, green, blue, alpha)."""
        width, text = self.script(READ_PIXELS, self.panel(title))
        colours = list(struct.iter_unpack("4B", base64.b64decode(text)))
        return [colours[start:start + width] for start in range(0, len(colours), width)]

    def place(self, title, across, down=0.4):
        """The point of the window at these shares of a panel's plotting area."""
        return self.script("""const [panel, across, down] = arguments;
            panel.scrollIntoView({ block: "center" });
            const box = panel.querySelector(".plot").getBoundingClientRect();
            const label = panel.querySelector(".row-label");
            const left = box.left + (label ? label.offsetWidth : 50) + 6;
            return [left + (box.right - 5 - left) * across, box.top + (box.height - 20) * down];
            """, self.panel(title), across, down)

    def aim(self, title, across, down=0.4):
        """Starts actions with the mouse at that place."""
        x, y = self.place(title, across, down)
        actions = self.actions()
        actions.w3c_actions.pointer_action.move_to_location(round(x), round(y))
        return actions

    def drag(self, title, start, end):
        self.aim(title, *start).click_and_hold().perform()
        self.aim(title, *end).release().perform()

    def touch(self, title, *places):
        """A finger's way over a panel."""
        points = [dict(zip("xy", self.place(title, *place))) for place in places]
        for kind, held in [("touchStart", points[:1]),
                           *[("touchMove", [point]) for point in points[1:]], ("touchEnd", [])]:
            self.devtools("Input.dispatchTouchEvent", dict(type=kind, touchPoints=held))

    def press(self, *keys):
        self.actions().send_keys(*keys).perform()

    def choose(self, menu, text):
        next(option for option in menu.find_elements("css selector", "option")
             if option.get_property("textContent") == text).click()

    def step(self, title):
        return self.find(".step", self.panel(title)).get_property("textContent")

    def values(self, title):
        return self.script("return [...arguments[0].querySelectorAll('.legend b')]"
                           ".map(value => value.textContent)", self.panel(title))

    def legend(self, title):
        return self.find(".legend", self.panel(title)).get_property("textContent")
