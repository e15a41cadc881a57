/*
 * Jobs: a bar for each, and their starts and ends in the charts. Unless a job `hasStart` and
 * `hasEnd`, its `start` and `end` are only when it was first and last seen. It may have a
 * timeline of its `busy` cores.
 */
/* global make, formatSpan, formatTime, themeValue, describeValue, seriesOf, resample */
/* global AXIS_HEIGHT */
/* exported addJobs, markJobs, describeOpenEnd */
"use strict";

const JOB_COLOURS = ["#2f7ed8", "#1d9a6c", "#a862c9", "#a8871a"];
const LANES_MAX = 16;
const LANE_HEIGHT = 26;
const NAMED_JOBS_MAX = 6;
/* More would hide the lines. */
const MARKED_JOBS_MAX = 12;

function markJobs(context, area, graph, jobs) {
  const [from, to] = graph.xAxisRange();
  const edges = jobs.flatMap(job => [job.hasStart && job.start, job.hasEnd && job.end])
    .filter(time => from < time && time < to);

  if (edges.length > 2 * MARKED_JOBS_MAX)
    return;
  context.strokeStyle = "#8a96a3";
  context.setLineDash([3, 3]);
  context.beginPath();
  for (const time of edges) {
    const x = Math.round(graph.toDomXCoord(time)) + 0.5;

    context.moveTo(x, area.y);
    context.lineTo(x, area.y + area.h);
  }
  context.stroke();
}

/* Each job takes the first lane that is free, or else the one that comes free first. */
function lanesOf(jobs) {
  const lanes = [];
  const freeAt = lane => lane[lane.length - 1].end;

  for (const job of [...jobs].sort((a, b) => a.start - b.start)) {
    const lane = lanes.find(each => freeAt(each) <= job.start);

    if (lane)
      lane.push(job);
    else if (lanes.length < LANES_MAX)
      lanes.push([job]);
    else
      lanes.reduce((a, b) => freeAt(a) <= freeAt(b) ? a : b).push(job);
  }
  return lanes;
}

/* The bar is full at the job's highest use, or at one core if it never used so much. */
function paintBusyTime(context, graph, series, [left, top, width, height]) {
  const full = Math.max(1, ...series.mean);
  const columns = Math.ceil(width);
  const range = [left, left + width].map(x => graph.toDataXCoord(x));

  resample(series, range, columns).mean.forEach((cores, x) =>
    context.fillRect(left + x, top + height, 1, -height * (cores / full || 0)));
}

function paintJob(context, area, graph, job, top) {
  const left = Math.round(Math.max(area.x, graph.toDomXCoord(job.start)));
  const width = Math.min(area.x + area.w, graph.toDomXCoord(job.end)) - left;
  const box = [left, top + 2, Math.max(2, width - 1), LANE_HEIGHT - 3];
  const label = (job.hasStart === false ? "◂ " : "") + job.name;

  if (width < -1)
    return;
  context.globalAlpha = job.series ? 0.14 : 0.4;
  context.fillRect(...box);
  context.globalAlpha = 0.5;
  if (job.series)
    paintBusyTime(context, graph, job.series, box);
  context.globalAlpha = 1;
  context.fillStyle = themeValue("--ink");
  if (context.measureText(label).width + 8 < width)
    context.fillText(label, left + 4, top + LANE_HEIGHT - 9);
}

/* For a start or an end that the log lacks. A sampler may have been down for a while. */
function describeOpenEnd(job, isStart, { slots }) {
  if (isStart)
    return `before ${job.start <= slots[0][0] ? "the log" : `${formatTime(job.start)} UTC`}`;
  return `after ${job.end >= slots[slots.length - 1][1] ? "the log" :
    `${formatTime(job.end)} UTC`}`;
}

function describeJob(job, time, timeline) {
  const { name, start, end, hasStart, hasEnd, series } = job;
  const isOpen = timeline && !(hasStart && hasEnd);

  return `${name}: ` + [
    series && `${describeValue([series], time)} cores busy`,
    isOpen && !hasStart && `began ${describeOpenEnd(job, true, timeline)}`,
    `${isOpen ? "seen" : "ran"} ${formatSpan(start, end)}`,
    isOpen && !hasEnd && `ends ${describeOpenEnd(job, false, timeline)}`,
  ].filter(Boolean).join("; ");
}

function nameJobs(jobs) {
  const rest = jobs.length - NAMED_JOBS_MAX;

  return jobs.slice(0, NAMED_JOBS_MAX).map(job => job.name).join(", ") +
    (rest > 0 ? ` and ${rest} more` : "");
}

/* `timeline` is that of their host, if they have one. */
function addJobs(axis, title, given, timeline) {
  const jobs = given.map(job => ({ ...job, series: job.busy && seriesOf(job.busy, 0) }));
  const lanes = lanesOf(jobs);
  const legend = make("div.legend");

  axis.add("jobs.wide", {
    title,
    legend,
    height: lanes.length * LANE_HEIGHT + AXIS_HEIGHT,
    options: { labels: ["time", "none"], valueRange: [0, 1], yAxis: { ticker: () => [] } },
    rowCount: lanes.length,
    prepare: range => ({ file: range.map(time => [time, null]) }),
    paint(context, area, graph) {
      context.font = "12px system-ui, sans-serif";
      lanes.forEach((lane, row) => lane.forEach((job, i) => {
        context.fillStyle = JOB_COLOURS[(row + 2 * i) % JOB_COLOURS.length];
        paintJob(context, area, graph, job, area.y + row * LANE_HEIGHT);
      }));
    },
    point(time, row) {
      const running = (lanes[row] || jobs).filter(job =>
        time !== null && job.start <= time && time < job.end);

      legend.textContent = running.length === 1 ? describeJob(running[0], time, timeline) :
        nameJobs(running);
    },
  });
}
