/* Panels that share one time axis: zooming one zooms all, and one cursor runs through them. */
/* global Dygraph, byId, make, formatNumber, formatSpan, formatTime, isClockTime */
/* exported TimeAxis, shadeGaps, AXIS_HEIGHT */
"use strict";

const AXIS_WIDTH = 50;
const AXIS_HEIGHT = 20;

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
    this.whole = whole;
    this.range = whole;
    this.panels = [];
    byId("unzoom").addEventListener("click", () => this.zoom(whole));
    this.zoom(whole);
  }

  /*
   * Adds a panel to the page. `view` has its `heading` elements, `height`, `rowsFor(range)` and
   * `options` for dygraphs, `paint(context, area, graph)` for what lies under the lines, and
   * `point(time, y)` to show the values at the cursor. Both of these are null without a cursor,
   * and `y` is also null while it is in another panel.
   */
  add(kind, view) {
    const plot = make("div.plot");
    const panel = { view, plot, cursor: make("div.cursor") };
    const frame = make("div.frame", plot, panel.cursor);

    panel.element = make(`div.panel.${kind}`, make("header", ...view.heading), frame);
    panel.cursor.hidden = true;
    plot.style.height = `${view.height}px`;
    frame.addEventListener("mousemove", event => this.follow(panel, event));
    frame.addEventListener("mouseleave", () => this.point(null));
    byId("over-time").append(panel.element);
    this.panels.push(panel);
    view.point(null, null);
    return panel;
  }

  /* Apart from add(), since a panel's width is known only when all are in place. */
  draw() {
    for (const panel of this.panels) {
      const { plot, view } = panel;

      panel.graph = new Dygraph(plot, view.rowsFor(this.range), this.optionsFor(view));
    }
  }

  optionsFor({ options: { yAxis, ...options }, paint }) {
    const ticks = isClockTime(this.whole[0]) ?
      { ticker: Dygraph.dateTicker, axisLabelFormatter: formatTick } :
      { axisLabelFormatter: ms => formatTime(ms) };

    return {
      ...options,
      dateWindow: [...this.range],
      labelsUTC: true,
      legend: "never",
      highlightCircleSize: 0,
      axisLabelFontSize: 12,
      axisLineColor: "#b4bdc7",
      gridLineColor: "#c9d0d8",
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
      interactionModel: {
        ...Dygraph.defaultInteractionModel,
        dblclick: () => this.zoom(this.whole),
      },
      drawCallback: (graph, isFirst) => isFirst || this.zoom(graph.xAxisRange(), graph),
    };
  }

  clear() {
    for (const panel of this.panels)
      panel.graph.destroy();
    this.panels = [];
    byId("over-time").replaceChildren();
  }

  zoom(range, source) {
    if (this.isZooming || (source && String(range) === String(this.range)))
      return;
    this.isZooming = true;
    this.range = [...range];
    for (const { graph, view } of this.panels)
      graph.updateOptions({
        file: view.rowsFor(range),
        dateWindow: [...range],
        valueRange: view.options.valueRange,
      });
    this.isZooming = false;
    byId("unzoom").disabled = String(range) === String(this.whole);
    this.point(null);
  }

  follow(panel, event) {
    const box = panel.plot.getBoundingClientRect();
    const time = panel.graph.toDataXCoord(event.clientX - box.left);
    const isInside = time >= this.range[0] && time <= this.range[1];

    this.point(isInside ? time : null, panel, panel.graph.toDataYCoord(event.clientY - box.top));
  }

  point(time, source, y) {
    const isBrief = this.range[1] - this.range[0] < 12e4;

    byId("moment").textContent = time === null ? formatSpan(...this.range) :
      formatTime(time, isBrief) + (isClockTime(time) ? " UTC" : "");
    for (const panel of this.panels) {
      panel.cursor.hidden = time === null;
      if (time !== null)
        panel.cursor.style.left = `${panel.graph.toDomXCoord(time)}px`;
      panel.view.point(time, time !== null && panel === source ? y : null);
    }
  }
}
