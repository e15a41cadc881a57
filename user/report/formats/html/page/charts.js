/* Time series: one host's lines, or one host against the spread of all. */
/* global make, makeNote, formatNumber, formatDuration */
/* global seriesOf, slotAt, gapsOf, spreadOf, isCrowded, visiblePart, shadeGaps, markJobs */
/* exported addCharts, describeValue */
"use strict";

const LINE_COLOURS = ["#1f66b3", "#d9620f", "#1d8a63", "#9a4fb0", "#8a6d1a", "#c23a5e"];
const SPREAD_COLOUR = "#6b7c90";
const GAP_COLOUR = "#e7eaee";
const CHART_HEIGHT = 170;

function describeValue(series, time) {
  const slot = series ? slotAt(series, time) : -1;

  if (slot < 0)
    return "no data";
  const [low, mean, high] = ["low", "mean", "high"].map(part => formatNumber(series[part][slot]));
  const mark = series.marks ? series.marks[slot].trim() : "";

  return low === high ? mean + mark : `${mean}${mark} (${low} to ${high})`;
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

function addChart(axis, title, lines, backdrop) {
  const values = lines.map(() => make("b"));
  const hasBands = lines.some(({ series }) =>
    series.low !== series.mean || isCrowded(series, axis.whole));
  const legend = lines.flatMap(({ label, colour }, i) => {
    const swatch = make("span.swatch");

    swatch.style.background = colour;
    return label ? [swatch, label, values[i]] : values[i];
  });

  axis.add("chart", {
    heading: [make("h3", title), make("span.legend", ...legend)],
    height: CHART_HEIGHT,
    rowsFor: range => rowsOf(lines.map(({ series }) => visiblePart(series, range)), hasBands),
    options: {
      /* dygraphs would write labels as HTML, so it never sees a name. */
      labels: ["time", ...lines.map((_, i) => `line ${i}`)],
      colors: lines.map(line => line.colour),
      customBars: hasBands,
      fillGraph: !hasBands,
      fillAlpha: hasBands ? 0.4 : 0.12,
      strokeWidth: 1.5,
      includeZero: true,
      valueRange: lines[0].isPercent ? [0, 104] : null,
      yAxis: { pixelsPerLabel: 28 },
    },
    paint(context, area, graph) {
      shadeGaps(context, area, graph, backdrop.gaps, GAP_COLOUR);
      markJobs(context, area, graph, backdrop.jobs);
    },
    point(time) {
      lines.forEach(({ series }, i) => {
        values[i].textContent = time === null ? "" : describeValue(series, time);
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

function chartsOfFleet(tracks, host, hosts, whole) {
  const charts = new Map();

  for (const track of tracks) {
    const all = hosts.map(each => seriesOf(each.node, track.index)).filter(Boolean);
    const series = seriesOf(host.node, track.index);
    const { title, isPercent } = track;

    if (!all.length)
      continue;
    track.spread = track.spread || spreadOf(all, whole);
    charts.set(charts.has(title) ? `${title}, ${track.line}` : title, [
      { label: "median", series: track.spread, colour: SPREAD_COLOUR, isPercent },
      ...series ? [{ label: host.name, series, colour: LINE_COLOURS[1] }] : [],
    ]);
  }
  return charts;
}

function explainCharts(report, host, whole, zeroTitles) {
  const marks = host.node.tracks.map(track => track && track.marks || "").join("");

  return [
    report.hosts.length > 1 &&
      "The grey band runs from the lowest to the highest value of any host.",
    (host.node.stride || host.node.slots.length && isCrowded(host.node, whole)) &&
      "Where intervals crowd, a line is their mean and its band their lowest and highest.",
    host.node.stride && `The page holds steps of ${formatDuration(host.node.stride)}: ` +
      "--from and --to give more detail.",
    gapsOf(host.node.slots).length && "Shaded times have no record.",
    marks.includes("~") && "Some values are estimates from multiplexed counters (~ at the cursor).",
    marks.includes("*") && "Some values cover only part of the time or CPUs (* at the cursor).",
    zeroTitles.length && `Zero throughout: ${zeroTitles.join(", ")}.`,
    report.hasMoreTracks && "There are more series than fit: choose with --name or --metric.",
  ].filter(Boolean).join(" ");
}

function addCharts(axis, report, host, jobs) {
  const charts = report.hosts.length > 1 ?
    chartsOfFleet(report.tracks, host, report.hosts, axis.whole) :
    chartsOfHost(report.tracks, host);
  const backdrop = { gaps: gapsOf(host.node.slots), jobs };
  const zeroTitles = [];

  for (const [title, lines] of charts) {
    if (lines.some(({ series }) => series.high.some(Boolean) || series.low.some(Boolean)))
      addChart(axis, title, lines, backdrop);
    else
      zeroTitles.push(title);
  }
  return makeNote(explainCharts(report, host, axis.whole, zeroTitles));
}
