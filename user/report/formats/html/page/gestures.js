/* What mouse, finger and keyboard do in a panel. Only time is zoomed, so rows never move. */
/* global make */
/* exported listenToPointer, listenToKeys */
"use strict";

const DRAG_MIN_PX = 6;
/* A click waits so long for a second one. */
const DOUBLE_CLICK_MS = 250;
/* How many presses of an arrow cross a panel. */
const KEY_STEPS_MIN = 4;
const KEY_STEPS_MAX = 200;
const ZOOM_KEYS = new Map([["+", 0.5], ["=", 0.5], ["-", 2]]);
const TIME_KEYS = new Map([["ArrowLeft", -1], ["ArrowRight", 1]]);
const ROW_KEYS = new Map([["ArrowUp", -1], ["ArrowDown", 1]]);

/* The last click. It outlives its panel, which is made anew when a host is chosen. */
const lastClick = { timer: 0, undo: null };

function clamp(value, least, most) {
  return Math.max(least, Math.min(most, value));
}

function placeOf({ frame, graph, view }, event) {
  const [box, area] = [frame.getBoundingClientRect(), graph.getArea()];
  const [x, y] = [event.clientX - box.left, event.clientY - box.top];
  const row = Math.floor((y - area.y) / area.h * view.rowCount);
  const inside = clamp(x, area.x, area.x + area.w);

  return {
    x: inside,
    y,
    time: graph.toDataXCoord(inside),
    row: row >= 0 && row < view.rowCount ? row : -1,
    isInside: x === inside,
  };
}

function listenToPointer(axis, panel) {
  const { frame, view } = panel;
  const selection = make("div.selection");
  let drag = null;
  let hasDragged = false;

  function point({ time, row, isInside }) {
    axis.point(isInside ? time : null, panel, row);
  }

  function follow(place) {
    const [across, down] = [place.x - drag.x, place.y - drag.y];
    const [from, to] = drag.range;

    hasDragged = hasDragged || Math.hypot(across, down) >= DRAG_MIN_PX;
    if (drag.pans) {
      axis.show(drag.range.map(time => time - across * (to - from) / panel.graph.getArea().w));
    } else if (Math.abs(across) >= Math.max(DRAG_MIN_PX, Math.abs(down))) {
      selection.style.left = `${Math.min(place.x, drag.x)}px`;
      selection.style.width = `${Math.abs(across)}px`;
      frame.append(selection);
    } else {
      selection.remove();
    }
  }

  function endDrag() {
    selection.remove();
    drag = null;
  }

  frame.addEventListener("pointerdown", event => {
    if (event.button || !event.isPrimary)
      return;
    drag = { ...placeOf(panel, event), range: axis.range, pans: event.shiftKey };
    hasDragged = false;
    frame.setPointerCapture(event.pointerId);
    point(drag);
  });
  frame.addEventListener("pointermove", event => {
    if (drag)
      follow(placeOf(panel, event));
    point(placeOf(panel, event));
  });
  frame.addEventListener("pointerup", event => {
    const { time } = placeOf(panel, event);

    if (selection.isConnected)
      axis.zoom([Math.min(time, drag.time), Math.max(time, drag.time)]);
    else if (drag && drag.pans)
      axis.noteRange();
    endDrag();
  });
  frame.addEventListener("pointercancel", endDrag);
  /* A finger leaves whenever it is lifted, and then its values are still to be read. */
  frame.addEventListener("pointerleave", event => {
    if (event.pointerType !== "touch")
      axis.point(null);
  });
  frame.addEventListener("click", event => {
    const { row } = placeOf(panel, event);

    if (event.detail > 1)
      return;
    lastClick.undo = null;
    if (view.pick && row >= 0 && !hasDragged)
      lastClick.timer = setTimeout(() => lastClick.undo = view.pick(row), DOUBLE_CLICK_MS);
  });
  frame.addEventListener("dblclick", () => {
    clearTimeout(lastClick.timer);
    if (lastClick.undo)
      lastClick.undo();
    axis.zoom(axis.whole);
  });
}

/* False if the key means nothing here. */
function obeyKey(axis, panel, { key, shiftKey }) {
  const { rowCount = 0, pick } = panel.view;
  const length = axis.range[1] - axis.range[0];
  const step = clamp(panel.stepMs, length / KEY_STEPS_MAX, length / KEY_STEPS_MIN);
  let time = axis.time === null ? axis.range[0] + length / 2 : axis.time;
  let row = axis.source === panel ? axis.row : -1;

  if (TIME_KEYS.has(key)) {
    const shift = TIME_KEYS.get(key) * (shiftKey ? length / KEY_STEPS_MIN : step);

    time += shift;
    if (shiftKey || time < axis.range[0] || time >= axis.range[1])
      axis.show(axis.range.map(edge => edge + shift));
  } else if (ROW_KEYS.has(key) && rowCount) {
    row += ROW_KEYS.get(key);
  } else if (ZOOM_KEYS.has(key)) {
    axis.show(axis.scaled(ZOOM_KEYS.get(key)));
  } else if (key === "0") {
    axis.show(axis.whole);
  } else if (key === "Enter" && pick && row >= 0) {
    pick(row);
    return true;
  } else {
    return false;
  }
  axis.point(clamp(time, axis.range[0], axis.range[1] - 1), panel,
    rowCount ? clamp(row, 0, rowCount - 1) : -1);
  return true;
}

function listenToKeys(axis, panel) {
  panel.frame.addEventListener("keydown", event => {
    if (!event.ctrlKey && !event.metaKey && !event.altKey && obeyKey(axis, panel, event))
      event.preventDefault();
  });
  /* Not for each repeat: browsers limit how often the address may change. */
  panel.frame.addEventListener("keyup", () => axis.noteRange());
}
