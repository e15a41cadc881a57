/* The top of the page: one host's figures, or many hosts side by side. */
/* global make, makeButton, makeNote, makeTable, formatDuration */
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

function makeDeviation(figure) {
  if (!figure)
    return "-";
  return make(figure.standsOut ? "td.stands-out" : "td",
    make("small", figure.percent ? `${figure.percent > 0 ? "+" : ""}${figure.percent}%` : ""),
    figure.text);
}

function summariseFleet(report, onPick) {
  const columns = report.tracks.filter(({ index }) =>
    report.hosts.some(({ figures }) => figures[index] && parseFloat(figures[index].text)));
  const ofGroups = report.hosts[0].groupSize > 0;
  const rows = report.hosts.map(host => [
    make("td", makeButton("button", () => onPick(host), host.name)),
    ...ofGroups ? [String(host.groupSize)] : [],
    host.total.elapsed ? formatDuration(host.total.elapsed) : "-",
    ...columns.map(column => makeDeviation(host.figures[column.index])),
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
