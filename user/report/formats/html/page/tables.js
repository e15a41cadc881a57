/* A host's totals and its description. A block's row is its CPU (-1: the node), then its values. */
/* global make, makeNote, makeTable, explainMarks, formatTime, isClockTime, plural */
/* exported describeTotals, describeSystem */
"use strict";

const SCOPE_TITLES = new Map([
  ["counter", "Group"], ["traffic", "IP traffic of"], ["netdev", "Interfaces"], ["port", "Ports"],
  ["time", "CPU time"], ["memory", "Memory"], ["disk", "Disks"], ["pressure", "Pressure"],
  ["job", "Jobs"], ["jobcpu", "CPUs of job"], ["joblimit", "Jobs past the limit"],
  ["sampler", "The sampler itself"],
]);
/* With more things than this, each gets a row instead of a column. */
const THING_COLUMNS_MAX = 4;
const TIME_METRICS = new Set(["start_s", "end_s"]);

function formatValue(metric, text) {
  if (TIME_METRICS.has(metric) && isClockTime(1000 * text))
    return `${formatTime(Math.round(1000 * text), true)} UTC`;
  return metric === "owner_uid" ? text :
    text.replace(/^\d{5,}/, digits => digits.replace(/\B(?=(\d{3})+$)/g, ","));
}

/* `things` have a `name` and `values`. */
function makeValues(metrics, things, hasRowForEach) {
  if (hasRowForEach)
    return makeTable(["", ...metrics],
      things.map(({ name, values }) =>
        [name, ...values.map((text, i) => formatValue(metrics[i], text))]));
  return makeTable(["", ...things.map(thing => thing.name)], metrics.map((metric, i) =>
    [metric, ...things.map(thing => formatValue(metric, thing.values[i]))]));
}

/* A closed card is filled when it is opened: wide tables are slow to lay out. */
function makeCard(title, isOpen, makeContent) {
  const card = make("details.card", make("summary", title));
  const fill = () => card.children.length === 1 && card.append(makeContent());

  card.open = isOpen;
  card.addEventListener("toggle", fill);
  if (isOpen)
    fill();
  return card;
}

function makeCpuCard({ scope, name, metrics, rows }, isOpen) {
  const things = rows.map(([cpu, ...values]) =>
    ({ name: cpu < 0 ? "Node" : `Core ${cpu}`, values }));

  return makeCard(`${SCOPE_TITLES.get(scope) || scope} ${name}`, isOpen || scope === "counter",
    () => makeValues(metrics, things, false));
}

function makeScopeCard(blocks, isOpen) {
  const { scope, metrics } = blocks[0];
  const things = blocks.map(({ name, rows }) =>
    ({ name: name || "Node", values: rows[0].slice(1) }));

  return makeCard(SCOPE_TITLES.get(scope) || scope, isOpen || scope === "job",
    () => makeValues(metrics, things, scope === "job" || things.length > THING_COLUMNS_MAX));
}

function describeRecord(title, { blocks, leftOut }, isAllThereIs) {
  const hasOwnCard = block => block.rows.length > 1 ||
    ["counter", "traffic", "jobcpu"].includes(block.scope);
  const alike = new Map();

  if (!blocks.length)
    return [];
  for (const block of blocks.filter(each => !hasOwnCard(each))) {
    const key = JSON.stringify([block.scope, block.metrics]);

    alike.set(key, [...alike.get(key) || [], block]);
  }
  const cards = [...blocks.filter(hasOwnCard).map(block => makeCpuCard(block, isAllThereIs)),
    ...[...alike.values()].map(group => makeScopeCard(group, isAllThereIs))];

  return [
    make("h2", title),
    make("div.cards", ...cards.sort((a, b) => b.open - a.open)),
    ...explainMarks(blocks.flatMap(block => block.rows.flatMap(row => row.slice(1)))),
    ...leftOut ? [makeNote(`Left out: the ${plural(leftOut, "shortest-lived job")} or devices. ` +
      "Choose with --from, --to or --name.")] : [],
  ];
}

function describeTotals(host, suffix) {
  const isAllThereIs = host.node.slots.length < 2;

  return [...describeRecord(`Totals${suffix}`, host.total, isAllThereIs),
    ...describeRecord(`Since boot${suffix}`, host.sinceBoot, isAllThereIs)];
}

function describeSystem(host, suffix) {
  return host.facts.length ?
    [make("h2", `System${suffix}`), make("div.card", makeTable([], host.facts))] : [];
}
