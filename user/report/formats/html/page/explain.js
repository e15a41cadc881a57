/* The page of `explain`: the list of jobs, or one job's findings, time, charts and ranks. */
/* global byId, make, makeNote, makeTable, plural, formatNumber, TimeAxis, address, spanOf */
/* global seriesOf, resample, evenSlots, typicalLength, gapsOf, addChart, addJobs, LINE_COLOURS */
/* exported makeVerdict, makeSection, showJobs, listJobs */
"use strict";

const GROUP_COLOURS = {
  running: LINE_COLOURS[0], waiting: LINE_COLOURS[1], blocked: LINE_COLOURS[3],
};
const RANK_PARTS = [["At work", LINE_COLOURS[0]], ["In MPI", LINE_COLOURS[2]],
  ["Waiting for a CPU", LINE_COLOURS[1]]];
const RANKS_SHOWN_MAX = 256;
const SUM_STEPS_MAX = 1000;

/* `pieces` are [share of the full width, colour]. */
function makeBar(pieces) {
  return make("td.bar", make("div", ...pieces.map(([share, colour]) => {
    const piece = make("div");

    Object.assign(piece.style, { width: `${100 * share}%`, background: colour });
    return piece;
  })));
}

function makeSection(title, headings, rows) {
  return [make("h2", title), make("div.card", makeTable(headings, rows))];
}

/* The report's page shows it too, where one job is selected. */
function makeVerdict({ verdicts, summary }) {
  const tiles = verdicts.filter(verdict => verdict.state === "found")
    .map(({ name, text, advice }, i) => make("div.tile.finding.verdict",
      make("strong", `${i + 1}. ${name}`), make("p", text), makeNote(`Try: ${advice}.`)));

  return tiles.length ? make("div.tiles", ...tiles) :
    make("p", make("strong", `Verdict: ${summary}.`));
}

function summariseJob(job) {
  return [
    makeVerdict(job),
    ...makeSection("The time of its threads", ["Spent", "Time", "Share", ""],
      job.parts.map(({ group, title, time, share }) => [`${group} ${title}`, time,
        `${Math.round(100 * share)}%`, makeBar([[share, GROUP_COLOURS[group]]])])),
    makeNote(job.use),
  ];
}

/* The hosts' records do not line up, so they are summed in equal steps. */
function sumOf(all, whole) {
  if (all.length === 1)
    return all[0];
  const count = Math.min(SUM_STEPS_MAX,
    Math.ceil((whole[1] - whole[0]) / Math.max(...all.map(typicalLength))));
  const stepped = all.map(series => resample(series, whole, count).mean);
  const mean = Array.from({ length: count }, (_, step) => stepped.map(each => each[step])
    .reduce((sum, value) => Number.isNaN(value) ? sum : sum + value, null));

  return { slots: evenSlots(whole, count), low: mean, mean, high: mean };
}

function chartJob(axis, tracks, job, hosts) {
  const charts = new Map();
  const events = job.verdicts.filter(verdict => verdict.state === "found" && verdict.start);
  const backdrop = {
    gaps: gapsOf(hosts.flatMap(host => host.timeline.slots).sort((a, b) => a[0] - b[0])),
    jobs: events.map(event => ({ ...event, hasStart: true, hasEnd: true })),
  };

  axis.clear();
  if (events.length)
    addJobs(axis, "Events", events);
  tracks.forEach(({ chart, line }, index) => {
    const all = hosts.map(host => seriesOf(host.timeline, index)).filter(Boolean);
    const lines = charts.get(chart) || [];

    if (all.length && (!lines.length || all.some(series => series.high.some(Boolean)))) {
      charts.set(chart, [...lines,
        { label: line, series: sumOf(all, axis.whole), colour: LINE_COLOURS[lines.length] }]);
    }
  });
  for (const [title, lines] of charts)
    addChart(axis, title, lines, backdrop);
  axis.draw();
}

function compareRanks({ hosts }) {
  const ranks = hosts.flatMap(host => host.ranks.map(([label, ...seconds]) =>
    ({ label: hosts.length > 1 ? `${host.name} ${label}` : label, seconds })))
    .sort((a, b) => b.seconds[0] - a.seconds[0]);
  const longest = ranks.reduce((most, { seconds: [work, mpi, wait] }) =>
    Math.max(most, work + mpi + wait), 0);
  const shown = ranks.filter((_, i) =>
    i < RANKS_SHOWN_MAX / 2 || i >= ranks.length - RANKS_SHOWN_MAX / 2);

  if (ranks.length < 2)
    return [];
  return [
    ...makeSection("Its ranks, the busiest first",
      ["Process", ...RANK_PARTS.map(([title]) => `${title} [s]`), ""],
      shown.map(({ label, seconds }) => [label, ...seconds.map(formatNumber),
        makeBar(seconds.map((each, i) => [each / longest, RANK_PARTS[i][1]]))])),
    shown.length < ranks.length ?
      makeNote(`Left out: ${plural(ranks.length - shown.length, "rank")} in the middle.`) : "",
  ];
}

function listChecks({ verdicts }) {
  return [["not_checked", "Not checked"], ["clear", "Clear"]].flatMap(([state, title]) => {
    const rows = verdicts.filter(verdict => verdict.state === state)
      .map(({ name, text }) => [name, make("td.words", text)]);

    return rows.length ? makeSection(title, ["Check", ""], rows) : [];
  });
}

/* Several jobs are the attempts of one id. The menu has all of a job's hosts, and then each. */
function showJobs({ jobs, tracks }) {
  const choices = jobs.flatMap(job => [
    { job, hosts: job.hosts, label: jobs.length > 1 ? `all of ${job.id}` : "all" },
    ...job.hosts.length > 1 ?
      job.hosts.map(host => ({ job, hosts: [host], label: host.name })) : [],
  ]);
  let axis = null;

  function show({ job, hosts }) {
    const whole = spanOf(job.hosts.flatMap(host => host.timeline.slots));

    byId("title").textContent = `Job ${job.id}`;
    byId("subtitle").textContent = job.about;
    byId("summary").replaceChildren(...summariseJob(job));
    byId("tables").replaceChildren(...compareRanks(job), ...listChecks(job));
    if (axis)
      axis.clear();
    if (!whole)
      return;
    axis = axis || new TimeAxis(whole);
    axis.whole = whole;
    axis.restore();
    chartJob(axis, tracks, job, hosts);
  }

  byId("host").append(...choices.map(({ label }) => make("option", label)));
  byId("host").selectedIndex = Math.max(0, choices.findIndex((_, i) =>
    String(i) === address.get("choice")));
  byId("host").addEventListener("change", () => {
    address.set({ choice: byId("host").selectedIndex });
    show(choices[byId("host").selectedIndex]);
  });
  byId("host-label").hidden = choices.length < 2;
  show(choices[byId("host").selectedIndex]);
}

function listJobs({ jobs }) {
  byId("title").textContent = `${plural(jobs.length, "job")}, the sickest first`;
  byId("bar").hidden = byId("hint").hidden = true;
  byId("summary").append(make("div.card", makeTable(["Job", "Findings", "Owner, place and time"],
    jobs.map(job => [job.id, make("td.words", job.summary), make("td.words", job.about)]))),
  makeNote("With --job ID the page shows one job in full."));
}
