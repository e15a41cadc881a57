/* Puts the page together from the report's data, and again when another host is chosen. */
/* global byId, make, makeNote, plural, formatDuration, formatSpan, TimeAxis */
/* global addCharts, addCoreMap, addHostMap, addJobs */
/* global summariseFleet, summariseHost, describeSystem, describeTotals */
"use strict";

/* Null if no host has intervals with times. */
function timeSpanOf(hosts) {
  const span = [Infinity, -Infinity];

  for (const [start, end] of hosts.flatMap(host => host.node.slots)) {
    span[0] = Math.min(span[0], start);
    span[1] = Math.max(span[1], end);
  }
  return span[0] < span[1] ? span : null;
}

function showHeading({ hosts, version }, span) {
  const records = hosts.reduce((sum, host) => sum + host.records, 0);
  const ofGroups = hosts.some(host => host.groupSize);
  const cpuNames = new Set(hosts.map(host => new Map(host.facts).get("CPU")));
  const title = hosts.length === 1 ? hosts[0].name :
    plural(hosts.length, ofGroups ? "group" : "host");

  document.title = `${title} - bpfsample`;
  byId("title").textContent = title;
  byId("version").textContent = version;
  byId("subtitle").textContent = [
    span && formatSpan(...span),
    span && formatDuration(span[1] - span[0]),
    !ofGroups && plural(records, "record"),
    cpuNames.size === 1 && [...cpuNames][0],
  ].filter(Boolean).join(" · ");
}

class Page {
  constructor(report, span) {
    this.report = report;
    this.axis = span && new TimeAxis(span);
    this.isFleet = report.hosts.length > 1;
    this.choices = { hosts: {}, cores: {} };
  }

  start() {
    const { hosts, findings: [worst] } = this.report;

    byId("host").append(...hosts.map(host => make("option", host.name)));
    byId("host").addEventListener("change", () => this.show(byId("host").selectedIndex));
    byId("bar").hidden = !this.isFleet && !this.axis;
    byId("host-label").hidden = !this.isFleet;
    byId("hint").hidden = byId("unzoom").hidden = !this.axis;
    byId("summary").append(...this.report.jobFindings.split("\n").filter(Boolean)
      .map(line => make("p", make("strong", line))));
    byId("summary").append(...this.isFleet ?
      summariseFleet(this.report, index => this.show(index)) :
      summariseHost(this.report, hosts[0]));
    this.show(Math.max(0, hosts.findIndex(host => worst && host.name === worst.host)));
  }

  show(index) {
    const host = this.report.hosts[index];
    const suffix = this.isFleet ? ` of ${host.name}` : "";
    const scrolled = window.scrollY;

    byId("host").selectedIndex = index;
    byId("tables").replaceChildren(...describeTotals(this.report, host, suffix));
    byId("system").replaceChildren(...describeSystem(host, suffix));
    if (this.axis)
      this.showOverTime(host, suffix);
    window.scrollTo(0, scrolled);
  }

  showOverTime(host, suffix) {
    const { axis, report, choices } = this;

    axis.clear();
    /* A chart cannot be destroyed from within its own handler. */
    if (this.isFleet)
      addHostMap(axis, report, choices.hosts, index => setTimeout(() => this.show(index)));
    if (host.jobs.length)
      addJobs(axis, `Jobs${suffix}`, host.jobs);
    const note = addCharts(axis, report, host, host.jobs);

    addCoreMap(axis, report, host, choices.cores);
    if (host.jobsLeftOut)
      note.append(` Not marked: ${plural(host.jobsLeftOut, "short job")}.`);
    if (!report.hasCores)
      note.append(" A page of so many hosts has no single cores: choose some with --host.");
    byId("over-time").append(note);
    axis.draw();
  }
}

function main() {
  const report = JSON.parse(byId("data").textContent);
  const span = timeSpanOf(report.hosts);

  report.tracks.forEach((track, index) => Object.assign(track, { index }));
  for (const host of report.hosts)
    host.name = host.name || "Unnamed host";
  showHeading(report, span);
  if (report.hosts.length) {
    new Page(report, span).start();
  } else {
    byId("bar").hidden = true;
    byId("summary").append(makeNote("There is no record to show."));
  }
  performance.mark("drawn");
}

main();
