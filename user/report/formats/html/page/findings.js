/*
 * The tiles that lead to what stands out. The report names hosts and cores; the page compares each
 * interval with the same time on the other hosts.
 */
/* global make, makeButton, makeNote, formatNumber, formatSpan, plural */
/* global seriesOf, slotsOver, stepOf, medianOf */
/* exported findSuspects, makeFindings */
"use strict";

/* How far from the median is notable: a share of it, and a multiple of the figure's noise. */
const MARGIN = { share: 0.5, noises: 10 };
/* In the search for an interval, so many hosts stand for all. */
const PEERS_MAX = 31;
const ALARM_TILES_MAX = 6;

/* The hosts' intervals need not line up, so each gives its extreme of those that overlap. */
function medianOver(all, slot, part) {
  const extreme = part === "high" ? Math.max : Math.min;

  return medianOf(all.flatMap(series => {
    const values = slotsOver(series, slot).map(i => series[part][i]);

    return values.length ? extreme(...values) : [];
  }));
}

/* Not short intervals, whose figures are noisy, nor those of idle CPUs for such as the CPI. */
function* judgedSlots({ tracks }, track, host) {
  const series = seriesOf(host.node, track.index);
  const activity = seriesOf(host.node, tracks.findIndex(each => each.isActivity));
  const usualMs = series && stepOf([series], [0, Infinity]);

  for (const [i, slot] of series ? series.slots.entries() : []) {
    const isIdle = activity && activity.mean[i] !== null && activity.mean[i] < track.leastActivity;

    if (series.mean[i] !== null && slot[1] - slot[0] >= usualMs / 2 && !isIdle)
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
            badness > Math.max(MARGIN.noises * track.noise, MARGIN.share * median))
          worst = { host, slot, number, badness, median: medianOver(all, slot, part) };
      }
    }
  }
  return worst && { ...worst, heading: "Worst interval", track, text: formatNumber(worst.number) };
}

/* Those of the figure that ranks the hosts come first. */
function findSuspects(report) {
  const key = report.tracks[report.keyTrack];
  const named = report.findings.map(finding => ({
    ...finding,
    host: report.hosts.find(host => host.name === finding.host) || report.hosts[0],
    track: report.tracks[finding.track],
  }));

  return [...named.filter(each => each.track === key), key && findInterval(report, key),
    ...named.filter(each => each.track !== key)].filter(Boolean);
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

function makeFindings({ hosts, keyTrack }, suspects, onReveal) {
  const alarmed = hosts.filter(host => host.alarms);
  const unnamed = alarmed.length - ALARM_TILES_MAX;
  const tiles = [
    ...suspects.map(suspect => makeSuspectTile(suspect, onReveal)),
    ...alarmed.slice(0, ALARM_TILES_MAX).map(host => makeAlarmTile(host, onReveal)),
  ];

  if (!tiles.length)
    return keyTrack === null ? [] : [make("p", "No host, core or interval stands out.")];
  return [make("div.tiles", ...tiles), unnamed > 0 ?
    makeNote(`Alarms on ${plural(unnamed, "more host")}: see the text report.`) : ""];
}
