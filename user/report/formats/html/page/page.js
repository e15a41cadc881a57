/* Puts the page together from the report's data and the address, and again for another host. */
/* global byId, make, makeNote, plural, formatDuration, formatSpan, TimeAxis, address */
/* global addCharts, addCoreMap, addHostMap, addJobs, findSuspects, makeFindings */
/* global summariseFleet, summariseHost, describeSystem, describeTotals */
/* global makeVerdict, showJobs, listJobs, spanOf */
"use strict";

function showHeading({ hosts }, span) {
  const records = hosts.reduce((sum, host) => sum + host.records, 0);
  const ofGroups = hosts.some(host => host.groupSize);
  const cpuNames = new Set(hosts.map(host => new Map(host.facts).get("CPU")));
  const title = hosts.length === 1 ? hosts[0].name :
    plural(hosts.length, ofGroups ? "group" : "host");

  byId("title").textContent = title;
  byId("subtitle").textContent = [
    span && formatSpan(...span),
    span && formatDuration(span[1] - span[0]),
    !ofGroups && plural(records, "record"),
    cpuNames.size === 1 && [...cpuNames][0],
  ].filter(Boolean).join(" · ");
}

function noteUnchecked({ verdicts }) {
  const names = verdicts.filter(each => each.state === "not_checked").map(each => each.name);

  return names.length ? makeNote(`Not checked: ${names.join(", ")}; explain --job says why.`) : "";
}

/* A suspect interval is shown in a view this many times as long. */
const SURROUNDINGS = 20;

class Page {
  constructor(report, span) {
    this.report = report;
    this.axis = span && new TimeAxis(span);
    this.isFleet = report.hosts.length > 1;
    this.suspects = findSuspects(report);
  }

  start() {
    const { report, suspects } = this;
    const choose = host => this.choose(host);

    byId("host").append(...report.hosts.map(host => make("option", host.name)));
    byId("host").addEventListener("change", () => choose(report.hosts[byId("host").selectedIndex]));
    byId("bar").hidden = !this.isFleet && !this.axis;
    byId("host-label").hidden = !this.isFleet;
    byId("hint").hidden = byId("tools").hidden = !this.axis;
    byId("summary").append(
      ...report.jobs.flatMap(job => [make("h3", `Job ${job.id}`), makeNote(job.about),
        makeVerdict(job), noteUnchecked(job)]),
      ...makeFindings(report, suspects, suspect => this.reveal(suspect)),
      ...this.isFleet ? summariseFleet(report, choose) : summariseHost(report, report.hosts[0]));
    window.addEventListener("hashchange", () => this.restore());
    this.restore();
  }

  /* Shows what the address names. */
  restore() {
    const { report: { hosts }, suspects: [worst], axis } = this;

    if (axis) {
      axis.clear();
      axis.restore();
    }
    this.show(hosts.find(host => host.name === address.get("host")) ||
      (worst ? worst.host : hosts[0]));
  }

  /* Gives a function that undoes it. */
  choose(host) {
    const before = this.host;

    address.set({ host: host.name });
    if (host !== before)
      this.show(host);
    return () => this.choose(before);
  }

  /* Puts the cursor on a suspect host, core or interval. An alarm has no track. */
  reveal({ host, track, cpu, slot }) {
    const { axis } = this;

    if (!axis || !track) {
      this.choose(host);
      byId("tables").scrollIntoView();
      return;
    }
    const [start, end] = slot || axis.whole;
    const margin = (end - start) * SURROUNDINGS / 2;

    address.set({ host: host.name, [cpu >= 0 ? "cores" : "hosts"]: track.title });
    axis.zoom([start - margin, end + margin]);
    this.show(host);
    const rowIn = ({ view }) => cpu >= 0 && view.names ? view.names.indexOf(`core ${cpu}`) : -1;
    const panel = axis.panels.find(each => rowIn(each) >= 0) ||
      axis.panels.find(each => each.view.title === track.title) || axis.panels[0];

    panel.element.scrollIntoView({ block: "center" });
    panel.frame.focus({ preventScroll: true });
    axis.point((start + end) / 2, panel, rowIn(panel));
  }

  show(host) {
    const suffix = this.isFleet ? ` of ${host.name}` : "";
    const scrolled = window.scrollY;

    this.host = host;
    byId("host").selectedIndex = this.report.hosts.indexOf(host);
    byId("tables").replaceChildren(...describeTotals(this.report, host, suffix));
    byId("system").replaceChildren(...describeSystem(host, suffix));
    if (this.axis)
      this.showOverTime(host, suffix);
    window.scrollTo(0, scrolled);
  }

  /* The map of hosts is made anew, and the keyboard stays on it. */
  pickRow(row) {
    const { time } = this.axis;
    const undo = this.choose(this.report.hosts[row]);
    const [map] = this.axis.panels;

    map.frame.focus({ preventScroll: true });
    this.axis.point(time, map, row);
    return undo;
  }

  showOverTime(host, suffix) {
    const { axis, report } = this;

    axis.clear();
    if (this.isFleet)
      addHostMap(axis, report, row => this.pickRow(row));
    if (host.jobs.length)
      addJobs(axis, `Jobs${suffix}`, host.jobs, host.node);
    const note = addCharts(axis, report, host, host.jobs);

    addCoreMap(axis, report, host);
    if (host.jobs.length)
      note.append(" A job's bar is filled by its busy cores: full is its highest, or one core.");
    if (host.jobsLeftOut)
      note.append(` Not marked: ${plural(host.jobsLeftOut, "short job")}.`);
    if (!report.hasCores)
      note.append(" So many hosts leave no room for cores or fine steps: choose some with --host.");
    byId("over-time").append(note);
    axis.draw();
    axis.point(null);
  }
}

function showReport(report) {
  const span = spanOf(report.hosts.flatMap(host => host.node.slots));
  const titles = new Set();

  report.tracks.forEach((track, index) => {
    track.index = index;
    if (titles.has(track.title))
      track.title += `, ${track.line}`;
    titles.add(track.title);
  });
  for (const host of report.hosts) {
    host.name = host.name || "Unnamed host";
    host.node.fine = host.fine.node;
    host.cores.fine = host.fine.cores;
  }
  showHeading(report, span);
  if (report.hosts.length) {
    new Page(report, span).start();
  } else {
    byId("bar").hidden = byId("hint").hidden = true;
    byId("summary").append(makeNote("There is no record to show."));
  }
}

function main() {
  const data = JSON.parse(byId("data").textContent);

  byId("version").textContent = data.version;
  (data.hosts ? showReport : data.jobs[0].verdicts ? showJobs : listJobs)(data);
  document.title = `${byId("title").textContent} - bpfsample`;
  performance.mark("drawn");
}

main();
