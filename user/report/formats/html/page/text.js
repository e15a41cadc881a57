/* Elements, and numbers and times as text. Names from logs reach the page as text nodes alone. */
/* exported byId, make, makeButton, makeNote, makeSelect, makeTable, plural, themeValue */
/* exported formatNumber, formatDuration, formatTime, formatSpan, isClockTime */
"use strict";

function byId(id) {
  return document.getElementById(id);
}

/* `kind` is a tag with its classes, as "div.tile". Strings among the children become text. */
function make(kind, ...children) {
  const [tag, ...classes] = kind.split(".");
  const element = document.createElement(tag);

  element.classList.add(...classes);
  element.append(...children);
  return element;
}

function makeNote(text) {
  return make("p.note", text);
}

function makeButton(kind, onClick, ...children) {
  const button = make(kind, ...children);

  button.addEventListener("click", onClick);
  return button;
}

function makeSelect(label, choices, onChange) {
  const select = make("select", ...choices.map(choice => make("option", choice)));

  select.setAttribute("aria-label", label);
  /* After Back, the browser would set it without telling us. */
  select.autocomplete = "off";
  select.addEventListener("change", onChange);
  return select;
}

/* A cell is text or a finished td. */
function makeTable(headings, rows) {
  const makeCell = cell => cell instanceof Node ? cell : make("td", cell);
  const body = make("tbody");

  /* One by one: a list of jobs may have more rows than a call takes arguments. */
  for (const row of rows)
    body.append(make("tr", ...row.map(makeCell)));
  return make("div.scroll", make("table",
    make("thead", make("tr", ...headings.map(heading => make("th", heading)))), body));
}

/* A property of the present theme in page.css, for what is drawn on a canvas. */
function themeValue(property) {
  return getComputedStyle(document.documentElement).getPropertyValue(property).trim();
}

function plural(count, noun) {
  return `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
}

function formatNumber(number) {
  const size = Math.abs(number);
  const rounded = Number(number.toPrecision(4));

  if (size >= 1e4 && size < 1e15) {
    const thousands = Math.floor(Math.log10(size) / 3);

    return `${Number((rounded / 1000 ** thousands).toPrecision(4))}${" kMGT"[thousands]}`;
  }
  return size && size < 1e-4 ? Number(number.toPrecision(3)).toExponential() : String(rounded);
}

function formatDuration(ms) {
  const units = [["days", 864e5], ["h", 36e5], ["min", 6e4], ["s", 1e3]];
  const [unit, size] = units.find(([, length]) => ms >= 2 * length) ||
    (ms < 1e3 ? ["ms", 1] : ["s", 1e3]);

  return `${Number((ms / size).toPrecision(3))} ${unit}`;
}

/* Some tools count time from their own start. */
function isClockTime(ms) {
  return ms > Date.UTC(1980, 0) && ms < Date.UTC(10000, 0);
}

function formatTime(ms, withFraction) {
  if (!isClockTime(ms))
    return `${Math.round(ms) / 1000} s`;
  return new Date(ms).toISOString().slice(0, withFraction ? 23 : 19).replace("T", " ");
}

function formatSpan(start, end) {
  const [from, to] = [start, end].map(ms => formatTime(ms, end - start < 1e4));

  if (!isClockTime(start))
    return `${from} to ${to}`;
  return `${from} to ${to.startsWith(from.slice(0, 11)) ? to.slice(11) : to} UTC`;
}
