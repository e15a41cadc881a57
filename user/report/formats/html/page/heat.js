/* Heat maps: a row for each host or core, over the shared time axis. */
/* global make, makeSelect, formatNumber, themeValue, describeValue, address, AXIS_HEIGHT */
/* global NO_SERIES, seriesOf, detailOf, stepOf, gapsOf, resample, quantile, shadeGaps */
/* exported addHostMap, addCoreMap */
"use strict";

/* By theme: from near its ground to far from it, so that they also read in grey. */
const RAMPS = {
  light: [[253, 246, 214], [250, 200, 110], [236, 122, 58], [186, 48, 76], [74, 18, 92]],
  dark: [[34, 24, 62], [104, 32, 112], [196, 58, 84], [244, 140, 50], [252, 240, 170]],
};
const SHADES = 256;
const PARTS = new Map([["highest", "high"], ["mean", "mean"], ["lowest", "low"]]);
const LABEL_HEIGHT = 15;
/* A few spikes would otherwise leave one colour for everything else. */
const SCALE_QUANTILE = 0.995;

function paletteOf(ramp) {
  return Array.from({ length: SHADES }, (_, shade) => {
    const place = shade / (SHADES - 1) * (ramp.length - 1);
    const [below, above] = [ramp[Math.floor(place)], ramp[Math.ceil(place)]];

    return [...below.map((part, i) => part + (above[i] - part) * (place % 1)), 255];
  });
}

function scaleOf(rows, part, isActivity) {
  if (isActivity)
    return { least: 0, most: 100 };
  const sorted = Float32Array.from(rows.flatMap(series =>
    series[part].filter(value => value !== null))).sort();
  const [least, highest] = [sorted[0], sorted[sorted.length - 1]];
  const usual = quantile(sorted, SCALE_QUANTILE);
  const most = usual > least ? usual : highest;

  return { least, most, isCut: highest > most };
}

function paintRows(context, area, graph, { rows, part, scale }, palette) {
  const width = Math.max(1, Math.round(area.w));
  const image = new ImageData(width, rows.length);
  const canvas = Object.assign(make("canvas"), { width, height: rows.length });
  const factor = (SHADES - 1) / (scale.most - scale.least || 1);

  rows.forEach((series, row) => {
    const values = resample(series, graph.xAxisRange(), width)[part];

    for (let x = 0; x < values.length; x++) {
      const shade = Math.round((values[x] - scale.least) * factor);

      if (!Number.isNaN(shade))
        image.data.set(palette[Math.max(0, Math.min(SHADES - 1, shade))], 4 * (row * width + x));
    }
  });
  canvas.getContext("2d").putImageData(image, 0, 0);
  context.fillStyle = themeValue("--no-data");
  context.fillRect(area.x, area.y, area.w, area.h);
  context.imageSmoothingEnabled = false;
  context.drawImage(canvas, area.x, area.y, area.w, area.h);
}

/* Drawn here, as dygraphs would write an axis label as HTML. */
function makeRowLabels(labels, rowHeight, width) {
  const every = 2 ** Math.max(0, Math.ceil(Math.log2(LABEL_HEIGHT / rowHeight)));

  return labels.flatMap((text, row) => {
    if (row % every)
      return [];
    const label = make("div.row-label", text);

    label.style.width = `${width}px`;
    label.style.top = `${(row + 0.5) * rowHeight}px`;
    return [label];
  });
}

/*
 * `map` has a `title`, a `key` in the address, the rows' `labels` and `names`, `layers` to choose
 * from (tracks with rows), `isMerged`, `gaps`, and perhaps `pick(row)`.
 */
function addHeatMap(axis, map) {
  const rowCount = map.labels.length;
  const rowHeight = Math.max(1, Math.min(24, Math.floor(400 / rowCount)));
  const labelWidth = Math.min(160, 8 * Math.max(6, ...map.labels.map(label => label.length)));
  const [legend, least, most] = [make("div.legend"), make("span"), make("span")];
  const ramp = Object.assign(make("canvas.ramp"), { width: SHADES, height: 1 });
  const layerSelect = makeChoice(map.key, "Quantity", map.layers.map(layer => layer.title));
  const partSelect = makeChoice(`${map.key}-merged`, "Of merged intervals", [...PARTS.keys()]);
  let shown = { rows: [] };

  function makeChoice(key, label, choices) {
    const select = makeSelect(label, choices, () => {
      address.set({ [key]: choices[select.selectedIndex] });
      panel.graph.updateOptions(axis.prepare(panel));
    });

    select.selectedIndex = Math.max(0, choices.indexOf(address.get(key)));
    return select;
  }

  function prepare(range) {
    const layer = map.layers[layerSelect.selectedIndex];
    const rows = layer.rows.map(series => detailOf(series || NO_SERIES, axis));
    const part = PARTS.get(partSelect.value);

    if (part !== shown.part || rows.some((series, i) => series !== shown.rows[i]))
      shown = { rows, part, scale: scaleOf(rows, part, layer.isActivity) };
    least.textContent = formatNumber(shown.scale.least);
    most.textContent = (shown.scale.isCut ? "≥ " : "") + formatNumber(shown.scale.most);
    return { file: range.map(time => [time, null]), stepMs: stepOf(rows, range) };
  }

  partSelect.hidden = !map.isMerged;
  const panel = axis.add("heat.wide", {
    title: map.title,
    controls: [layerSelect, partSelect, make("span.scale", least, ramp, most)],
    legend,
    height: rowCount * rowHeight + AXIS_HEIGHT,
    options: {
      labels: ["time", "none"],
      valueRange: [0, 1],
      yAxis: { ticker: () => [], axisLabelWidth: labelWidth },
    },
    rowCount,
    names: map.names,
    pick: map.pick,
    prepare,
    paint(context, area, graph) {
      const palette = paletteOf(RAMPS[themeValue("color-scheme")]);

      ramp.getContext("2d")
        .putImageData(new ImageData(Uint8ClampedArray.from(palette.flat()), SHADES), 0, 0);
      paintRows(context, area, graph, shown, palette);
      shadeGaps(context, area, graph, map.gaps, themeValue("--no-data"));
    },
    point(time, row) {
      legend.replaceChildren(row < 0 ? "" : make("span.entry", make("span", map.names[row]),
        make("b", describeValue([shown.rows[row]], time))));
    },
  });

  panel.plot.after(...makeRowLabels(map.labels, rowHeight, labelWidth));
}

function isMerged(timeline) {
  return Boolean(timeline.stride || timeline.fine.slots.length);
}

function addHostMap(axis, { hosts, tracks }, pick) {
  const names = hosts.map(host => host.name);
  const layers = tracks.map(track => ({
    ...track,
    rows: hosts.map(host => seriesOf(host.node, track.index)),
  })).filter(layer => layer.rows.some(Boolean));

  if (!layers.length)
    return;
  addHeatMap(axis, {
    title: "Hosts",
    key: "hosts",
    labels: names,
    names,
    layers,
    isMerged: hosts.some(host => isMerged(host.node)),
    gaps: [],
    pick,
  });
}

function addCoreMap(axis, report, { name, cores }) {
  const width = report.coreTracks.length;
  const cpus = [...new Set(cores.tracks.flatMap((track, i) => track ? Math.floor(i / width) : []))];
  const layers = report.coreTracks.map((track, i) => ({
    ...report.tracks[track],
    rows: cpus.map(cpu => seriesOf(cores, cpu * width + i)),
  })).filter(layer => layer.rows.some(Boolean));

  if (!layers.length)
    return;
  addHeatMap(axis, {
    title: report.hosts.length > 1 ? `Cores of ${name}` : "Cores",
    key: "cores",
    labels: cpus.map(String),
    names: cpus.map(cpu => `core ${cpu}`),
    layers,
    isMerged: isMerged(cores),
    gaps: gapsOf(cores.slots),
  });
}
