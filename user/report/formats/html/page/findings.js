/*
 * What stands out, and the tiles that lead to it. Like is compared with like: a core with the same
 * core of the other hosts, and an interval with the same time on the other hosts.
 */
/* global make, makeButton, makeNote, formatNumber, formatSpan, plural */
/* global seriesOf, slotsOver, stepOf, medianOf */
/* exported standsOut, isIdle, findSuspects, makeFindings */
"use strict";

/* How far from the median is notable: a share of it, and a multiple of the figure's noise. */
const HOST_MARGIN = { share: 0.1, noises: 1 };
/* Single cores and intervals scatter much more. */
const PART_MARGIN = { share: 0.5, noises: 10 };
/* In the search for an interval, so many hosts stand for all. */
const PEERS_MAX = 31;
const ALARM_TILES_MAX = 6;

function badnessOf(track, number, median) {
  return track.isCost ? number - median : Math.abs(number - median);
}

function standsOut(track, number, median, { share, noises } = HOST_MARGIN) {
  return badnessOf(track, number, median) > Math.max(noises * track.noise, share * median);
}

/* A figure such as the CPI says little of idle CPUs. `numberOf(track index)` may give null. */
function isIdle({ tracks }, track, numberOf) {
  const activity = numberOf(tracks.findIndex(each => each.isActivity));

  return activity !== null && activity < track.leastActivity;
}

/* The hosts' intervals need not line up, so each gives its extreme of those that overlap. */
function medianOver(all, slot, part) {
  const extreme = part === "high" ? Math.max : Math.min;

  return medianOf(all.flatMap(series => {
    const values = slotsOver(series, slot).map(i => series[part][i]);

    return values.length ? extreme(...values) : [];
  }));
}

function* judgedSlots(report, track, host) {
  const series = seriesOf(host.node, track.index);
  const usualMs = series && stepOf([series], [0, Infinity]);

  for (const [i, slot] of series ? series.slots.entries() : []) {
    const numberOf = index => host.node.tracks[index] && host.node.tracks[index].mean[i];

    /* A short interval's figures are noisy. */
    if (series.mean[i] !== null && slot[1] - slot[0] >= usualMs / 2 &&
        !isIdle(report, track, numberOf))
      yield { slot, low: series.low[i], high: series.high[i] };
  }
}

/* Null if none stands out. */
function findInterval(report, track) {
  const all = report.hosts.map(host => seriesOf(host.node, track.index)).filter(Boolean);
  const peers = all.filter((_, i) => i % Math.ceil(all.length / PEERS_MAX) === 0);
  let worst = null;

  for (const host of report.hosts) {
    for (const { slot, ...band } of judgedSlots(report, track, host)) {
      for (const [part, sign] of track.isCost ? [["high", 1]] : [["high", 1], ["low", -1]]) {
        const [number, median] = [band[part], medianOver(peers, slot, part)];
        const badness = sign * (number - median);

        if (median !== null && badness > (worst ? worst.badness : 0) &&
            standsOut(track, number, median, PART_MARGIN))
          worst = { host, slot, number, badness, median: medianOver(all, slot, part) };
      }
    }
  }
  return worst && { ...worst, heading: "Worst interval", track, text: formatNumber(worst.number) };
}

/* The report names its candidates. The first is the worst host, by the figure that ranks them. */
function findSuspects(report) {
  const named = report.findings.map(finding => ({
    ...finding,
    host: report.hosts.find(host => host.name === finding.host) || report.hosts[0],
    track: report.tracks[finding.track],
    median: medianOf(finding.peers),
  }));
  const interval = named.length && findInterval(report, named[0].track);
  const notable = named.filter(({ track, number, median, cpu, ...finding }) =>
    !finding.isIdle && standsOut(track, number, median, cpu < 0 ? HOST_MARGIN : PART_MARGIN));
  const isFirst = suspect => suspect.track === named[0].track;

  return [...notable.filter(isFirst), interval, ...notable.filter(each => !isFirst(each))]
    .filter(Boolean);
}

function makeSuspectTile(suspect, onReveal) {
  const { heading, host, cpu, track, text, median, slot } = suspect;
  const peers = cpu >= 0 ? " for that core" : slot ? " at that time" : "";

  return makeButton("button.tile.finding", () => onReveal(suspect), make("span", heading),
    make("strong", cpu >= 0 ? `${host.name} core ${cpu}` : host.name),
    make("span", `${track.title} ${text} against a median of ${formatNumber(median)}${peers}`),
    make("span", slot ? formatSpan(...slot) : ""));
}

function makeAlarmTile(host, onReveal) {
  return makeButton("button.tile.finding", () => onReveal({ host }), make("span", "Alarm"),
    make("strong", host.name), ...host.alarms.trim().split("\n").map(line => make("span", line)));
}

function makeFindings({ hosts, findings }, suspects, onReveal) {
  const alarmed = hosts.filter(host => host.alarms);
  const unnamed = alarmed.length - ALARM_TILES_MAX;
  const tiles = [
    ...suspects.map(suspect => makeSuspectTile(suspect, onReveal)),
    ...alarmed.slice(0, ALARM_TILES_MAX).map(host => makeAlarmTile(host, onReveal)),
  ];

  if (!tiles.length)
    return findings.length ? [make("p", "No host, core or interval stands out.")] : [];
  return [make("div.tiles", ...tiles), unnamed > 0 ?
    makeNote(`Alarms on ${plural(unnamed, "more host")}: see the text report.`) : ""];
}
