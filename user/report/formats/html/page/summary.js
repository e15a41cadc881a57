/* The top of the page: one host's figures, or many hosts side by side. */
/* global make, makeNote, makeTable, formatDuration, formatSpan, quantile */
/* exported summariseHost, summariseFleet, explainMarks */
"use strict";

const NOTABLE_DEVIATION = 0.1;

function explainMarks(texts) {
  return [["~", "is an estimate from multiplexed counters."],
    ["*", "covers only part of the time, CPUs or devices."]]
    .filter(([mark]) => texts.some(text => text.endsWith(mark)))
    .map(words => makeNote(words.join(" ")));
}

function figureTexts(hosts) {
  return hosts.flatMap(host => host.figures.filter(Boolean).map(figure => figure.text));
}

function summariseHost(report, host) {
  const tiles = host.figures.flatMap((figure, i) => !figure ? [] :
    make("div.tile", report.tracks[i].title, make("strong", figure.text),
      figure.lowest === figure.highest ? "" : `${figure.lowest} to ${figure.highest}`));

  return [make("div.tiles", ...tiles), ...explainMarks(figureTexts([host]))];
}

function makeFinding(report, { heading, host, cpu, track, value, median, start, end }) {
  return make("div.tile.finding", heading, make("strong", cpu < 0 ? host : `${host} core ${cpu}`),
    `${report.tracks[track].title} ${value} against a median of ${median}`,
    make("div", start ? formatSpan(start, end) : ""));
}

function makeDeviation(figure, { median, noise }) {
  if (!figure)
    return "-";
  const distance = figure.number - median;
  const percent = Math.round(100 * distance / median);
  const standsOut = Math.abs(distance) > Math.max(noise, NOTABLE_DEVIATION * median);

  return make(standsOut ? "td.stands-out" : "td",
    make("small", median > 0 && percent ? `${percent > 0 ? "+" : ""}${percent}%` : ""),
    figure.text);
}

function columnsOf(report) {
  return report.tracks.filter(track => track.isFigure).flatMap(track => {
    const sorted = Float64Array.from(report.hosts.flatMap(({ figures }) =>
      figures[track.index] ? figures[track.index].number : [])).sort();

    return sorted.some(Boolean) ? { ...track, median: quantile(sorted, 0.5) } : [];
  });
}

function summariseFleet(report, onPick) {
  const columns = columnsOf(report);
  const ofGroups = report.hosts[0].groupSize > 0;
  const rows = report.hosts.map((host, i) => {
    const button = make("button", host.name);

    button.addEventListener("click", () => onPick(i));
    return [make("td", button), ...ofGroups ? [String(host.groupSize)] : [],
      host.total.elapsed ? formatDuration(host.total.elapsed) : "-",
      ...columns.map(column => makeDeviation(host.figures[column.index], column))];
  });
  const headings = [...ofGroups ? ["Group", "Hosts"] : ["Host"], "Time",
    ...columns.map(column => column.title)];

  return [
    make("div.tiles", ...report.findings.map(finding => makeFinding(report, finding))),
    make("div.card", makeTable(headings, rows)),
    makeNote("Percentages are deviations from the median." +
      (ofGroups ? " Times and amounts are the means of a group's hosts." : "")),
    ...explainMarks(figureTexts(report.hosts)),
  ];
}
