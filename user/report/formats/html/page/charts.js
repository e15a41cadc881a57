/* Time series: one host's lines, or one host against the spread of all. */
/* global make, makeNote, formatNumber, formatDuration, shadeGaps, markJobs, NO_SERIES, seriesOf */
/* global slotAt, gapsOf, detailOf, stepOf, spreadAt, spreadOf, isCrowded, visiblePart */
/* exported addChart, addCharts, describeValue */
"use strict";

/* All of them show on a light and on a dark ground. */
const LINE_COLOURS = ["#2f7ed8", "#d9620f", "#1d9a6c", "#a862c9", "#a8871a", "#d94f74"];
const SPREAD_COLOUR = "#7f8fa3";
const GAP_COLOUR = "#8a96a34d";
const CHART_HEIGHT = 160;
const PERCENT_RANGE = [0, 104];
/* In characters. A legend that grew at the cursor would move the charts. */
const VALUE_ROOM = 10;
const BAND_ROOM = 24;

function describeBand(band, mark) {
  if (band[1] === null)
    return "no data";
  const [low, mean, high] = band.map(formatNumber);

  return low === high ? mean + mark : `${mean}${mark} (${low} to ${high})`;
}

/* Of one series, or the median and range of several. */
function describeValue(all, time) {
  const marks = all.map(series => series.marks && series.marks[slotAt(series, time)]);

  return describeBand(spreadAt(all, series => slotAt(series, time)),
    ["*", "~"].find(mark => marks.includes(mark)) || "");
}

/* Rows for dygraphs. A value holds for its whole slot, and a row of nulls breaks the lines. */
function rowsOf(all, hasBands) {
  const edges = new Set();
  const next = all.map(() => 0);

  for (const series of all)
    series.slots.forEach((slot, i) => series.mean[i] === null || slot.forEach(t => edges.add(t)));
  const times = Float64Array.from(edges).sort();
  const rows = [];

  for (let i = 1; i < times.length; i++) {
    const values = all.map(({ slots, low, mean, high }, line) => {
      let slot = next[line];

      while (slot < slots.length && (slots[slot][1] <= times[i - 1] || mean[slot] === null))
        slot++;
      next[line] = slot;
      const band = slot < slots.length && slots[slot][0] <= times[i - 1] ?
        [low[slot], mean[slot], high[slot]] : [null, null, null];

      return hasBands ? band : band[1];
    });

    rows.push([times[i - 1], ...values], [times[i], ...values]);
  }
  return rows.length ? rows : [[0, ...all.map(() => hasBands ? [null, null, null] : null)]];
}

function membersOf(line) {
  return line.all || [line.series];
}

function makeLegendEntry({ label, colour, series }, value) {
  const swatch = make("span.swatch");
  const entry = make("span.entry", ...label ? [swatch, make("span", label)] : [], value);
  const hasBand = !series || series.low !== series.mean || series.fine;

  swatch.style.background = colour;
  entry.style.width = `${(label ? label.length + 3 : 0) + (hasBand ? BAND_ROOM : VALUE_ROOM)}ch`;
  return entry;
}

function optionsFor(drawn, isPercent) {
  const hasBands = drawn.some(({ low, high }) => low.some((value, i) => value !== high[i]));
  const fitsPercent = drawn.every(({ low, high }) =>
    low.every((value, i) => value >= PERCENT_RANGE[0] && high[i] <= PERCENT_RANGE[1]));

  return {
    file: rowsOf(drawn, hasBands),
    customBars: hasBands,
    fillGraph: !hasBands,
    fillAlpha: hasBands ? 0.35 : 0.12,
    valueRange: isPercent && fitsPercent ? PERCENT_RANGE : [null, null],
  };
}

/* A line has a `label`, a `colour`, and one `series` or `all` those whose spread it is. */
function addChart(axis, title, lines, backdrop) {
  const values = lines.map(() => make("b"));
  const shownOf = line => membersOf(line).map(series => detailOf(series, axis));

  return axis.add("chart", {
    title,
    legend: make("div.legend", ...lines.map((line, i) => makeLegendEntry(line, values[i]))),
    height: CHART_HEIGHT,
    options: {
      /* dygraphs would write labels as HTML, so it never sees a name. */
      labels: ["time", ...lines.map((_, i) => `line ${i}`)],
      colors: lines.map(line => line.colour),
      strokeWidth: 1.5,
      includeZero: true,
      yAxis: { pixelsPerLabel: 28 },
    },
    prepare(range) {
      const shown = lines.map(shownOf);
      const drawn = shown.map((all, i) =>
        lines[i].all ? spreadOf(all, range) : visiblePart(all[0], range));
      const steps = shown.filter((_, i) => !lines[i].all).map(all => stepOf(all, range));
      const finest = Math.min(...steps.filter(Boolean));

      return { ...optionsFor(drawn, lines[0].isPercent), stepMs: finest < Infinity && finest };
    },
    paint(context, area, graph) {
      shadeGaps(context, area, graph, backdrop.gaps, GAP_COLOUR);
      markJobs(context, area, graph, backdrop.jobs);
    },
    point(time) {
      lines.forEach((line, i) => {
        values[i].textContent = time === null ? "" : describeValue(shownOf(line), time);
      });
    },
  });
}

/* Each gives a map from a chart's title to its lines. */
function chartsOfHost(tracks, host) {
  const charts = new Map();

  for (const track of tracks) {
    const series = seriesOf(host.node, track.index);
    const lines = charts.get(track.chart) || [];
    const colour = LINE_COLOURS[lines.length % LINE_COLOURS.length];

    if (series)
      charts.set(track.chart,
        [...lines, { label: track.line, series, colour, isPercent: track.isPercent }]);
  }
  return charts;
}

function chartsOfFleet(tracks, host, hosts) {
  return new Map(tracks.flatMap(({ index, title, isPercent }) => {
    const all = hosts.map(each => seriesOf(each.node, index)).filter(Boolean);
    const series = seriesOf(host.node, index) || NO_SERIES;

    return all.length ? [[title, [
      { label: "median", all, colour: SPREAD_COLOUR, isPercent },
      { label: host.name, series, colour: LINE_COLOURS[1] },
    ]]] : [];
  }));
}

function explainCharts(report, host, whole, zeroTitles) {
  const { slots, fine } = host.node;
  const isCrowding = host.node.tracks.some((track, i) =>
    track && isCrowded(seriesOf(host.node, i), whole));
  const marks = host.node.tracks.map(track => track && track.marks || "").join("");

  return [
    report.hosts.length > 1 &&
      "The grey band runs from the lowest to the highest value of any host.",
    (host.node.stride || isCrowding) &&
      "Where intervals crowd, a line is their mean and its band their lowest and highest.",
    host.node.stride && `The page holds steps of ${formatDuration(host.node.stride)}: ` +
      "--from and --to give more detail.",
    fine.slots.length && "Zoom in to see the fine steps of counters and traffic.",
    fine.stride && `They are merged to ${formatDuration(fine.stride)}: ` +
      "--from and --to give them all.",
    gapsOf(slots, whole).length && `Shaded times have no record of ${host.name}.`,
    marks.includes("~") && "Some values are estimates from part of the time (~ at the cursor).",
    marks.includes("*") && "Some values cover only part of the time or CPUs (* at the cursor).",
    zeroTitles.length && `Zero throughout: ${zeroTitles.join(", ")}.`,
    report.hasMoreTracks && "There are more series than fit: choose with --name or --metric.",
  ].filter(Boolean).join(" ");
}

function addCharts(axis, report, host, jobs) {
  const charts = report.hosts.length > 1 ?
    chartsOfFleet(report.tracks, host, report.hosts) :
    chartsOfHost(report.tracks, host);
  const zeroTitles = [];

  for (const [title, lines] of charts) {
    const slots = lines.some(line => line.series === NO_SERIES) ? [] : host.node.slots;

    if (lines.flatMap(membersOf).some(({ low, high }) => high.some(Boolean) || low.some(Boolean)))
      addChart(axis, title, lines, { gaps: gapsOf(slots, axis.whole), jobs });
    else
      zeroTitles.push(title);
  }
  return makeNote(explainCharts(report, host, axis.whole, zeroTitles));
}
