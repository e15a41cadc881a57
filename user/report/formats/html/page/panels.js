/* Panels that share one time axis: zooming one zooms all, and one cursor runs through them. */
/* global Dygraph, byId, make, makeButton, formatDuration, formatNumber, formatSpan, formatTime */
/* global isClockTime, address, listenToKeys, listenToPointer, savePicture */
/* exported TimeAxis, shadeGaps, AXIS_HEIGHT */
"use strict";

const AXIS_WIDTH = 50;
const AXIS_HEIGHT = 20;
const NARROWEST_MS = 10;

function formatTick(date, granularity) {
  const text = new Date(date).toISOString();

  if (granularity >= Dygraph.Granularity.MONTHLY)
    return text.slice(0, 7);
  if (granularity >= Dygraph.Granularity.DAILY || text.endsWith("T00:00:00.000Z"))
    return new Date(date).toLocaleDateString("en", {
      month: "short", day: "numeric", timeZone: "UTC",
    });
  if (granularity >= Dygraph.Granularity.MINUTELY)
    return text.slice(11, 16);
  return granularity >= Dygraph.Granularity.SECONDLY ? text.slice(11, 19) : text.slice(14, 23);
}

/* At least a pixel wide, so that a short gap shows in a long log. */
function shadeGaps(context, area, graph, gaps, colour) {
  context.fillStyle = colour;
  for (const gap of gaps) {
    const [left, right] = gap.map(time => Math.round(graph.toDomXCoord(time)));

    context.fillRect(left, area.y, Math.max(1, right - left), area.h);
  }
}

class TimeAxis {
  constructor(whole) {
    Object.assign(this, { whole, range: whole, panels: [], time: null });
    byId("zoom-in").addEventListener("click", () => this.zoomBy(0.5));
    byId("zoom-out").addEventListener("click", () => this.zoomBy(2));
    byId("unzoom").addEventListener("click", () => this.zoom(this.whole));
    byId("save").addEventListener("click", () => this.save(byId("over-time")));
    window.addEventListener("restyle", () => this.redraw());
    this.show(whole);
  }

  get isZoomed() {
    return String(this.range) !== String(this.whole);
  }

  /*
   * Adds a panel to the page. `view` has:
   *   title, height, legend   and perhaps `controls`, which are elements for its heading
   *   options                 for dygraphs
   *   prepare(range)          gives the options that vary, as `file`, and perhaps `stepMs`
   *   paint(context, area, graph)   draws what lies under the lines
   *   point(time, row)        shows the values at the cursor; `time` is null without one
   *   rowCount, pick(row)     if it has rows, and they can be chosen; pick() gives its undoing
   * `row` is -1 unless the cursor is on one of this panel's rows.
   */
  add(kind, view) {
    const [plot, cursor, rowMark] = ["plot", "cursor", "row-mark"].map(it => make(`div.${it}`));
    const [frame, step] = [make("div.frame", plot, cursor, rowMark), make("span.step")];
    const save = makeButton("button.save", () => this.save(element), "PNG");
    const heading = make("header", make("h3", view.title), ...view.controls || [], step, save);
    const element = make(`div.panel.${kind}`, heading, view.legend, frame);
    const panel = { view, element, frame, plot, cursor, rowMark, step };

    cursor.hidden = rowMark.hidden = true;
    plot.style.height = `${view.height}px`;
    save.title = "Save this panel as a picture";
    frame.tabIndex = 0;
    frame.setAttribute("role", "application");
    frame.setAttribute("aria-label", view.title);
    frame.setAttribute("aria-describedby", "hint");
    frame.addEventListener("focus", () => view.legend.setAttribute("aria-live", "polite"));
    frame.addEventListener("blur", () => view.legend.removeAttribute("aria-live"));
    listenToPointer(this, panel);
    listenToKeys(this, panel);
    byId("over-time").append(element);
    this.panels.push(panel);
    view.point(null, -1);
    return panel;
  }

  /* Apart from add(), since a panel's width is known only when all are in place. */
  draw() {
    for (const panel of this.panels) {
      const { file, ...varying } = this.prepare(panel);

      panel.graph = new Dygraph(panel.plot, file, { ...this.optionsFor(panel.view), ...varying });
    }
  }

  redraw() {
    for (const { graph } of this.panels)
      graph.resize();
    this.show(this.range);
  }

  prepare(panel) {
    const { stepMs, ...options } = panel.view.prepare(this.range);

    panel.stepMs = stepMs || 0;
    panel.step.textContent = stepMs ? `steps of ${formatDuration(stepMs)}` : "";
    return { ...options, dateWindow: [...this.range] };
  }

  optionsFor({ options: { yAxis, ...options }, paint }) {
    const ticks = isClockTime(this.whole[0]) ?
      { ticker: Dygraph.dateTicker, axisLabelFormatter: formatTick } :
      { axisLabelFormatter: ms => formatTime(ms) };

    return {
      ...options,
      labelsUTC: true,
      legend: "never",
      interactionModel: {},
      axisLabelFontSize: 12,
      axisLineColor: "#8a96a3",
      gridLineColor: "#8a96a3",
      gridLineWidth: 0.15,
      xAxisHeight: AXIS_HEIGHT,
      axes: {
        x: { ...ticks, pixelsPerLabel: 80, axisLabelWidth: 70, drawGrid: false },
        y: { axisLabelWidth: AXIS_WIDTH, axisLabelFormatter: formatNumber, ...yAxis },
      },
      underlayCallback: (context, area, graph) => {
        context.save();
        context.beginPath();
        context.rect(area.x, area.y, area.w, area.h);
        context.clip();
        paint(context, area, graph);
        context.restore();
      },
    };
  }

  clear() {
    for (const panel of this.panels)
      panel.graph.destroy();
    this.panels = [];
    byId("over-time").replaceChildren();
  }

  /* Draws this range, moved and cut to lie within the whole. */
  show([from, to]) {
    const [first, last] = this.whole;
    const length = Math.min(last - first, Math.max(NARROWEST_MS, Math.round(to - from)));
    const start = Math.min(last - length, Math.max(first, Math.round(from)));

    this.range = [start, start + length];
    for (const panel of this.panels)
      panel.graph.updateOptions(this.prepare(panel));
    byId("unzoom").disabled = byId("zoom-out").disabled = !this.isZoomed;
    this.point(null);
  }

  zoom(range) {
    this.show(range);
    this.noteRange();
  }

  noteRange() {
    const [from, to] = this.range.map(ms => this.isZoomed ? ms / 1000 : null);

    address.set({ from, to });
  }

  /* Shows what there is of the range in the address, or else all. */
  restore() {
    const from = Math.max(this.whole[0], 1000 * parseFloat(address.get("from")));
    const to = Math.min(this.whole[1], 1000 * parseFloat(address.get("to")));

    this.show(from < to ? [from, to] : this.whole);
  }

  /* The range that is `factor` times as long, around the cursor or else the middle. */
  scaled(factor) {
    const centre = this.time === null ? (this.range[0] + this.range[1]) / 2 : this.time;

    return this.range.map(time => centre + (time - centre) * factor);
  }

  zoomBy(factor) {
    this.zoom(this.scaled(factor));
  }

  /* Puts the cursor at `time`, on a row of the panel `source`. Null takes it away. */
  point(time, source, row = -1) {
    const isBrief = this.range[1] - this.range[0] < 12e4;

    Object.assign(this, { time, source, row });
    byId("moment").textContent = time === null ? formatSpan(...this.range) :
      formatTime(time, isBrief) + (isClockTime(time) ? " UTC" : "");
    for (const panel of this.panels) {
      const { view, graph, cursor, rowMark } = panel;
      const ownRow = time !== null && panel === source ? row : -1;
      const rowHeight = (view.height - AXIS_HEIGHT) / view.rowCount;

      cursor.hidden = time === null;
      rowMark.hidden = ownRow < 0;
      if (time !== null)
        cursor.style.left = `${graph.toDomXCoord(time)}px`;
      if (ownRow >= 0)
        Object.assign(rowMark.style, { top: `${row * rowHeight}px`, height: `${rowHeight}px` });
      view.point(time, ownRow);
    }
  }

  save(element) {
    const host = byId("host-label").hidden ? "" : ` · ${byId("host").value}`;

    savePicture(element, `${byId("title").textContent}${host} · ${formatSpan(...this.range)}`);
  }
}
