/* Heat maps: a row for each host or core, over the shared time axis. */
/* global make, makeSelect, formatNumber, describeValue, AXIS_HEIGHT */
/* global seriesOf, gapsOf, resample, quantile, shadeGaps */
/* exported addHostMap, addCoreMap */
"use strict";

/* From light to dark, so that it also reads in grey. */
const RAMP = [[253, 246, 214], [250, 200, 110], [236, 122, 58], [186, 48, 76], [74, 18, 92]];
const NO_DATA_COLOUR = "#d5dae0";
const PARTS = new Map([["highest", "high"], ["mean", "mean"], ["lowest", "low"]]);
const LABEL_HEIGHT = 15;
/* A few spikes would otherwise leave one colour for everything else. */
const SCALE_QUANTILE = 0.995;

const PALETTE = Array.from({ length: 256 }, (_, shade) => {
  const place = shade / 255 * (RAMP.length - 1);
  const [below, above] = [RAMP[Math.floor(place)], RAMP[Math.ceil(place)]];

  return [...below.map((part, i) => part + (above[i] - part) * (place % 1)), 255];
});

function scaleOf(rows, part, isActivity) {
  if (isActivity)
    return { least: 0, most: 100 };
  const sorted = Float32Array.from(rows.flatMap(series =>
    series ? series[part].filter(value => value !== null) : [])).sort();
  const [least, highest] = [sorted[0], sorted[sorted.length - 1]];
  const usual = quantile(sorted, SCALE_QUANTILE);
  const most = usual > least ? usual : highest;

  return { least, most, isCut: highest > most };
}

function paintRows(context, area, graph, { rows, part, scale }) {
  const width = Math.max(1, Math.round(area.w));
  const image = new ImageData(width, rows.length);
  const canvas = Object.assign(make("canvas"), { width, height: rows.length });
  const factor = 255 / (scale.most - scale.least || 1);

  rows.forEach((series, row) => {
    const values = series ? resample(series, graph.xAxisRange(), width)[part] : [];

    for (let x = 0; x < values.length; x++) {
      const shade = Math.max(0, Math.min(255, Math.round((values[x] - scale.least) * factor)));

      if (!Number.isNaN(shade))
        image.data.set(PALETTE[shade], 4 * (row * width + x));
    }
  });
  canvas.getContext("2d").putImageData(image, 0, 0);
  context.fillStyle = NO_DATA_COLOUR;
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
 * `map` has a `title`, the rows' `labels` and `names`, `layers` to choose from (tracks with rows),
 * `isThinned`, `gaps`, and perhaps `onPick(row)`. `choice` keeps what the user chose.
 */
function addHeatMap(axis, map, choice) {
  const count = map.labels.length;
  const rowHeight = Math.max(1, Math.min(24, Math.floor(400 / count)));
  const labelWidth = Math.min(160, 8 * Math.max(6, ...map.labels.map(label => label.length)));
  const [readout, least, most] = [make("span.legend"), make("span"), make("span")];
  const ramp = make("span.ramp");
  const layerSelect = makeSelect("Quantity", map.layers.map(layer => layer.title), redraw);
  const partSelect = makeSelect("Value shown for merged intervals", [...PARTS.keys()], redraw);
  let shown, pointedRow;

  function choose() {
    const { title, isActivity, rows } = map.layers[layerSelect.selectedIndex];
    const part = PARTS.get(partSelect.value);

    Object.assign(choice, { title, part: partSelect.value });
    shown = { rows, part, scale: scaleOf(rows, part, isActivity) };
    least.textContent = formatNumber(shown.scale.least);
    most.textContent = (shown.scale.isCut ? "≥ " : "") + formatNumber(shown.scale.most);
  }

  function redraw() {
    choose();
    panel.graph.updateOptions({});
  }

  layerSelect.selectedIndex = Math.max(0, map.layers.findIndex(it => it.title === choice.title));
  partSelect.value = choice.part || "highest";
  partSelect.hidden = !map.isThinned;
  ramp.style.background = `linear-gradient(90deg, ${RAMP.map(rgb => `rgb(${rgb})`)})`;
  choose();
  const panel = axis.add("heat.wide", {
    heading: [make("h3", map.title), layerSelect, partSelect, readout,
      make("span.scale", least, ramp, most)],
    height: count * rowHeight + AXIS_HEIGHT,
    rowsFor: range => range.map(time => [time, null]),
    options: {
      labels: ["time", "none"],
      valueRange: [count, 0],
      yAxis: { ticker: () => [], axisLabelWidth: labelWidth },
      clickCallback: () => map.onPick && pointedRow in map.names && map.onPick(pointedRow),
    },
    paint(context, area, graph) {
      paintRows(context, area, graph, shown);
      shadeGaps(context, area, graph, map.gaps, NO_DATA_COLOUR);
    },
    point(time, y) {
      pointedRow = y === null ? -1 : Math.floor(y);
      readout.replaceChildren(...pointedRow in map.names ?
        [map.names[pointedRow], make("b", describeValue(shown.rows[pointedRow], time))] : []);
    },
  });

  panel.plot.after(...makeRowLabels(map.labels, rowHeight, labelWidth));
}

function addHostMap(axis, report, choice, onPick) {
  const names = report.hosts.map(host => host.name);
  const layers = report.tracks.map(track => ({
    ...track,
    rows: report.hosts.map(host => seriesOf(host.node, track.index)),
  })).filter(layer => layer.rows.some(Boolean));
  const isThinned = report.hosts.some(host => host.node.stride);

  if (layers.length)
    addHeatMap(axis, { title: "Hosts", labels: names, names, layers, isThinned, gaps: [], onPick },
      choice);
}

function addCoreMap(axis, report, { name, cores }, choice) {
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
    labels: cpus.map(String),
    names: cpus.map(cpu => `core ${cpu}`),
    layers,
    isThinned: cores.stride > 0,
    gaps: gapsOf(cores.slots),
  }, choice);
}
