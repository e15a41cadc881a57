/* Paper and themes. The window gets the event "restyle" when canvases must be drawn again. */
/* global make */
"use strict";

/* The ranges of columns that fit side by side, each with the first column before it. */
function columnRanges(table, room) {
  const [first, ...widths] = [...table.tBodies[0].rows[0].cells].map(cell => cell.offsetWidth + 1);
  const ranges = [];
  let used = Infinity;

  widths.forEach((width, i) => {
    if (used + width > room) {
      ranges.push([i + 1, i + 1]);
      used = first;
    }
    used += width;
    ranges[ranges.length - 1][1]++;
  });
  return ranges;
}

/* Paper does not scroll, so a wide table is printed as several. */
function foldTable(scroll) {
  const table = scroll.firstChild;
  const copyRows = (part, range) => [...part.rows].map(({ cells: [first, ...rest] }) =>
    make("tr", ...[first, ...rest.slice(range[0] - 1, range[1] - 1)].filter(Boolean)
      .map(cell => cell.cloneNode(true))));

  scroll.after(...columnRanges(table, scroll.clientWidth).map(range => make("table.fold",
    make("thead", ...copyRows(table.tHead, range)),
    make("tbody", ...copyRows(table.tBodies[0], range)))));
  scroll.classList.add("is-folded");
}

function restyle() {
  window.dispatchEvent(new Event("restyle"));
}

window.addEventListener("beforeprint", () => {
  document.documentElement.classList.add("printing");
  [...document.querySelectorAll(".scroll")]
    .filter(scroll => scroll.firstChild.offsetWidth > scroll.clientWidth + 1).forEach(foldTable);
  restyle();
});

window.addEventListener("afterprint", () => {
  document.documentElement.classList.remove("printing");
  document.querySelectorAll(".fold").forEach(table => table.remove());
  document.querySelectorAll(".is-folded").forEach(scroll => scroll.classList.remove("is-folded"));
  restyle();
});

matchMedia("(prefers-color-scheme: dark)").addEventListener("change", restyle);
