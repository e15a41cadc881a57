/*
 * Arithmetic on series. A series has `slots`, each [start, end] in ms by rising start, and for
 * each slot a `low`, `mean` and `high`, which are null where there is no number.
 */
/* exported seriesOf, slotAt, gapsOf, resample, isCrowded, visiblePart, spreadOf, quantile */
"use strict";

/* Each is about two pixels wide. */
const DRAWN_STEPS = 300;

/* Null if the track has no number at all. */
function seriesOf(timeline, index) {
  const track = timeline.tracks[index];

  return track ? { slots: timeline.slots, low: track.mean, high: track.mean, ...track } : null;
}

/* The slot with a number at this time, or -1. */
function slotAt(series, time) {
  return series.slots.findIndex(([start, end], i) =>
    start <= time && time < end && series.mean[i] !== null);
}

function gapsOf(slots) {
  const gaps = [];
  let reached = Infinity;

  slots.forEach(([start, end], i) => {
    if (start > reached)
      gaps.push([reached, start]);
    reached = i ? Math.max(reached, end) : end;
  });
  return gaps;
}

/*
 * The series in `count` equal steps, with NaN for no number. A slot goes to each step whose middle
 * it covers, and to one at least, so that no peak is lost.
 */
function resample(series, [from, to], count) {
  const [low, mean, high, weight] = [0, 1, 2, 3].map(() => new Float64Array(count).fill(NaN));
  const scale = count / (to - from);

  series.slots.forEach(([start, end], i) => {
    if (series.mean[i] === null || end <= from || start >= to)
      return;
    const left = Math.max(0, (start - from) * scale);
    const right = Math.min(count, (end - from) * scale);
    const isNarrow = Math.round(left) === Math.round(right);
    const first = isNarrow ? Math.floor((left + right) / 2) : Math.round(left);
    const last = isNarrow ? first : Math.round(right) - 1;

    for (let step = first; step <= last; step++) {
      const isFirst = Number.isNaN(weight[step]);

      low[step] = isFirst ? series.low[i] : Math.min(low[step], series.low[i]);
      high[step] = isFirst ? series.high[i] : Math.max(high[step], series.high[i]);
      weight[step] = (isFirst ? 0 : weight[step]) + end - start;
      mean[step] = isFirst ? series.mean[i] :
        mean[step] + (series.mean[i] - mean[step]) * (end - start) / weight[step];
    }
  });
  return { low, mean, high };
}

function evenSlots([from, to], count) {
  const edge = step => from + (to - from) * step / count;

  return Array.from({ length: count }, (_, step) => [edge(step), edge(step + 1)]);
}

function typicalLength({ slots }) {
  const [start, end] = slots[slots.length >> 1];

  return end - start;
}

/* True if its slots would be too narrow to be seen in a chart of this range. */
function isCrowded(series, [from, to]) {
  return (to - from) / typicalLength(series) > 2 * DRAWN_STEPS;
}

/* The slots in this range, or wider steps if they are crowded. */
function visiblePart(series, range) {
  const isVisible = (_, i) => series.slots[i][1] > range[0] && series.slots[i][0] < range[1];
  const slots = series.slots.filter(isVisible);
  const stepped = isCrowded(series, range) && resample(series, range, DRAWN_STEPS);
  const [low, mean, high] = ["low", "mean", "high"].map(part => stepped ?
    Array.from(stepped[part], value => Number.isNaN(value) ? null : value) :
    series[part].filter(isVisible));

  return { slots: stepped ? evenSlots(range, DRAWN_STEPS) : slots, low, mean, high };
}

/* `sorted` is not empty. */
function quantile(sorted, share) {
  const place = (sorted.length - 1) * share;
  const below = sorted[Math.floor(place)];

  return below + (sorted[Math.ceil(place)] - below) * (place % 1);
}

/* Many series as one: their lowest value, the median of their means, and their highest value. */
function spreadOf(all, [from, to]) {
  const lengths = Float64Array.from(all, typicalLength);
  const count = Math.min(2000, Math.ceil((to - from) / quantile(lengths.sort(), 0.5)));
  const stepped = all.map(series => resample(series, [from, to], count));
  const spread = { slots: evenSlots([from, to], count), low: [], mean: [], high: [] };

  for (let step = 0; step < count; step++) {
    const present = stepped.filter(series => !Number.isNaN(series.mean[step]));
    const sorted = part => Float64Array.from(present, series => series[part][step]).sort();

    for (const [part, share] of [["low", 0], ["mean", 0.5], ["high", 1]])
      spread[part].push(present.length ? quantile(sorted(part), share) : null);
  }
  return spread;
}
