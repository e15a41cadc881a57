/*
 * Jobs: a bar for each, and their starts and ends in the charts. Unless a job `hasStart` and
 * `hasEnd`, its `start` and `end` are only when it was first and last seen.
 */
/* global make, formatSpan, AXIS_HEIGHT */
/* exported addJobs, markJobs */
"use strict";

const JOB_COLOURS = ["#bcd6f0", "#c4e5d5", "#e3cfec", "#f4dfb2"];
const LANES_MAX = 16;
const LANE_HEIGHT = 20;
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

function paintJob(context, area, graph, job, top) {
  const left = Math.max(area.x, graph.toDomXCoord(job.start));
  const width = graph.toDomXCoord(job.end) - left;

  if (width < 0)
    return;
  context.fillRect(left, top + 2, Math.max(2, width - 1), LANE_HEIGHT - 3);
  context.fillStyle = "#1c2530";
  if (context.measureText(job.name).width + 8 < width)
    context.fillText(job.name, left + 4, top + LANE_HEIGHT - 5);
}

function describeJob({ name, start, end, hasStart, hasEnd }) {
  return `${name}: ${hasStart && hasEnd ? "ran" : "seen"} ${formatSpan(start, end)}`;
}

function addJobs(axis, title, jobs) {
  const lanes = lanesOf(jobs);
  const readout = make("span.legend");

  axis.add("jobs.wide", {
    heading: [make("h3", title), readout],
    height: lanes.length * LANE_HEIGHT + AXIS_HEIGHT,
    rowsFor: range => range.map(time => [time, null]),
    options: { labels: ["time", "none"], valueRange: [0, 1], yAxis: { ticker: () => [] } },
    paint(context, area, graph) {
      context.font = "12px system-ui, sans-serif";
      lanes.forEach((lane, row) => lane.forEach((job, i) => {
        context.fillStyle = JOB_COLOURS[(row + 2 * i) % JOB_COLOURS.length];
        paintJob(context, area, graph, job, area.y + row * LANE_HEIGHT);
      }));
    },
    point(time) {
      const running = jobs.filter(job => time !== null && job.start <= time && time < job.end);

      readout.textContent = running.length === 1 ? describeJob(running[0]) :
        running.map(job => job.name).join(", ");
    },
  });
}
