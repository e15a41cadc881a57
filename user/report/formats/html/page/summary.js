/* The top of the page: one host's figures, or many hosts side by side. */
/* global make, makeButton, makeNote, makeTable, formatDuration, medianOf, standsOut, isIdle */
/* exported summariseHost, summariseFleet, explainMarks */
"use strict";

function explainMarks(texts) {
  return [["~", "is an estimate from part of the time."],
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

function makeDeviation(report, host, column) {
  const figure = host.figures[column.index];

  if (!figure)
    return "-";
  const percent = Math.round(100 * (figure.number / column.median - 1));
  const isNotable = standsOut(column, figure.number, column.median) &&
    !isIdle(report, column, index => host.figures[index] && host.figures[index].number);

  return make(isNotable ? "td.stands-out" : "td",
    make("small", column.median > 0 && percent ? `${percent > 0 ? "+" : ""}${percent}%` : ""),
    figure.text);
}

function columnsOf(report) {
  return report.tracks.filter(track => track.isFigure).flatMap(track => {
    const numbers = report.hosts.flatMap(({ figures }) =>
      figures[track.index] ? figures[track.index].number : []);

    return numbers.some(Boolean) ? { ...track, median: medianOf(numbers) } : [];
  });
}

function summariseFleet(report, onPick) {
  const columns = columnsOf(report);
  const ofGroups = report.hosts[0].groupSize > 0;
  const rows = report.hosts.map(host => [
    make("td", makeButton("button", () => onPick(host), host.name)),
    ...ofGroups ? [String(host.groupSize)] : [],
    host.total.elapsed ? formatDuration(host.total.elapsed) : "-",
    ...columns.map(column => makeDeviation(report, host, column)),
  ]);
  const headings = [...ofGroups ? ["Group", "Hosts"] : ["Host"], "Time",
    ...columns.map(column => column.title)];

  return [
    make("div.card", makeTable(headings, rows)),
    makeNote("Percentages are deviations from the median." +
      (ofGroups ? " Times and amounts are the means of a group's hosts." : "")),
    ...explainMarks(figureTexts(report.hosts)),
  ];
}
