/*
 * Arithmetic on series. A series has `slots`, each [start, end] in ms by rising start, and for
 * each slot a `low`, `mean` and `high`, which are null where there is no number. It may have the
 * series of its `fine` steps.
 */
/* exported NO_SERIES, seriesOf, slotAt, slotsOver, gapsOf, resample, evenSlots, typicalLength */
/* exported detailOf, stepOf, isCrowded, visiblePart, spreadAt, spreadOf, quantile, medianOf */
/* exported spanOf */
"use strict";

/* Each is about two pixels wide. */
const DRAWN_STEPS = 300;
/* With no more intervals than this in view, their fine steps take their place. */
const FINE_INTERVALS_MAX = 60;
/* Slots overlap only where a clock was set back. */
const OVERLAPS_MAX = 4;
const BAND = ["low", "mean", "high"];
const NO_SERIES = { slots: [], low: [], mean: [], high: [] };

/* Null if the track has no number at all. */
function seriesOf({ slots, tracks, fine }, index) {
  const track = tracks[index];

  return track ?
    { slots, low: track.mean, high: track.mean, ...track, fine: fine && seriesOf(fine, index) } :
    null;
}

function countStartedBefore(slots, time) {
  let [count, most] = [0, slots.length];

  while (count < most) {
    const middle = (count + most) >> 1;

    if (slots[middle][0] < time)
      count = middle + 1;
    else
      most = middle;
  }
  return count;
}

/* The slots with a number that overlap this time, the latest first. */
function slotsOver({ slots, mean }, [from, to]) {
  const found = [];

  for (let i = countStartedBefore(slots, to), misses = 0; i-- && misses < OVERLAPS_MAX;) {
    if (slots[i][1] <= from)
      misses++;
    else if (mean[i] !== null)
      found.push(i);
  }
  return found;
}

/* The slot with a number at this time, or -1. */
function slotAt(series, time) {
  const ms = Math.floor(time);

  return [...slotsOver(series, [ms, ms + 1]), -1][0];
}

/* From the first start to the last end; null without a slot. */
function spanOf(slots) {
  return slots.length ?
    slots.reduce((all, [start, end]) => [Math.min(all[0], start), Math.max(all[1], end)]) : null;
}

/* The times without a slot: between the slots, or anywhere within `whole` if that is given. */
function gapsOf(slots, whole) {
  const all = whole ? [[whole[0], whole[0]], ...slots, [whole[1], whole[1]]] : slots;
  const gaps = [];
  let reached = Infinity;

  all.forEach(([start, end], i) => {
    if (start > reached)
      gaps.push([reached, start]);
    reached = i ? Math.max(reached, end) : end;
  });
  return gaps;
}

/* The fine steps, and the intervals that have none. */
function mergeFineSteps(series) {
  const { fine } = series;
  const picks = [
    ...fine.slots.flatMap((_, i) => fine.mean[i] === null ? [] : [[fine, i]]),
    ...series.slots.flatMap((slot, i) => slotsOver(fine, slot).length ? [] : [[series, i]]),
  ].sort(([a, i], [b, k]) => a.slots[i][0] - b.slots[k][0]);
  const [slots, low, mean, high] = ["slots", ...BAND].map(part =>
    picks.map(([from, i]) => from[part][i]));
  const marks = picks.map(([from, i]) => from.marks ? from.marks[i] : " ").join("");

  return { slots, low, mean, high, marks };
}

/* The series as it is shown at the zoom of this axis. */
function detailOf(series, { range: [from, to], isZoomed }) {
  if (!series.fine || !isZoomed || to - from > FINE_INTERVALS_MAX * typicalLength(series))
    return series;
  series.detail = series.detail || mergeFineSteps(series);
  return series.detail;
}

/* The length of the slots that fill most of this range; or 0. */
function usualLength(series, range) {
  const lengths = Float64Array.from(slotsOver(series, range),
    i => series.slots[i][1] - series.slots[i][0]).sort();
  let left = lengths.reduce((sum, length) => sum + length, 0) / 2;

  return lengths.find(length => (left -= length) < 0) || 0;
}

/* That of the coarsest of the series. */
function stepOf(all, range) {
  return all.reduce((longest, series) => Math.max(longest, usualLength(series, range)), 0);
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
function isCrowded(series, range) {
  const count = slotsOver(series, range).length;

  return count > 2 * DRAWN_STEPS ||
    (count > 0 && range[1] - range[0] > 2 * DRAWN_STEPS * usualLength(series, range));
}

function inDrawnSteps(series, range) {
  const stepped = resample(series, range, DRAWN_STEPS);
  const [low, mean, high] = BAND.map(part =>
    Array.from(stepped[part], value => Number.isNaN(value) ? null : value));

  return { slots: evenSlots(range, DRAWN_STEPS), low, mean, high };
}

/* The slots in this range, or wider steps if they are crowded. */
function visiblePart(series, range) {
  if (isCrowded(series, range))
    return inDrawnSteps(series, range);
  const visible = slotsOver(series, range).reverse();
  const [slots, low, mean, high] = ["slots", ...BAND].map(part =>
    visible.map(i => series[part][i]));

  return { slots, low, mean, high };
}

/* `sorted` is not empty. */
function quantile(sorted, share) {
  const place = (sorted.length - 1) * share;
  const below = sorted[Math.floor(place)];

  return below + (sorted[Math.ceil(place)] - below) * (place % 1);
}

function medianOf(numbers) {
  return numbers.length ? quantile(Float64Array.from(numbers).sort(), 0.5) : null;
}

/* The lowest value, the median of the means and the highest value. `slotIn` picks each's slot. */
function spreadAt(all, slotIn) {
  const means = [];
  let [low, high] = [Infinity, -Infinity];

  for (const series of all) {
    const slot = slotIn(series);

    if (slot >= 0 && series.mean[slot] !== null) {
      means.push(series.mean[slot]);
      low = Math.min(low, series.low[slot]);
      high = Math.max(high, series.high[slot]);
    }
  }
  return means.length ? [low, medianOf(means), high] : [null, null, null];
}

/* The slots between all the series' edges in this range; null if they would be crowded. */
function commonSlots(all, range) {
  const edges = new Set();

  for (const series of all) {
    for (const i of slotsOver(series, range))
      edges.add(series.slots[i][0]).add(series.slots[i][1]);
    if (edges.size > 2 * DRAWN_STEPS || isCrowded(series, range))
      return null;
  }
  return [...edges].sort((a, b) => a - b).flatMap((time, i, times) =>
    i ? [[times[i - 1], time]] : []);
}

/* Many series as one, for a chart of this range. It changes whenever one of them does. */
function spreadOf(all, range) {
  const common = commonSlots(all, range);
  const slots = common || evenSlots(range, DRAWN_STEPS);
  const parts = common ? all : all.map(series => inDrawnSteps(series, range));
  const bands = slots.map(([start], step) =>
    spreadAt(parts, series => common ? slotAt(series, start) : step));
  const [low, mean, high] = BAND.map((_, part) => bands.map(band => band[part]));

  return { slots, low, mean, high };
}
