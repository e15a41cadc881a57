/* A host's totals and its description. A block's row is its CPU (-1: the node), then its values. */
/* global make, makeNote, makeTable, explainMarks, formatTime, isClockTime, plural */
/* global address, describeOpenEnd, makeSection */
/* exported describeTotals, describeSystem */
"use strict";

/* With more blocks than this, each gets a row instead of a column. */
const BLOCK_COLUMNS_MAX = 4;

function formatValue(unit, text) {
  if (unit === "unix_s" && isClockTime(1000 * text))
    return `${formatTime(Math.round(1000 * text), true)} UTC`;
  return unit === "id" ? text :
    text.replace(/^\d{5,}/, digits => digits.replace(/\B(?=(\d{3})+$)/g, ","));
}

/* `items` have a `name` and `values`. */
function makeValues({ metrics, units }, items, hasRowForEach) {
  if (hasRowForEach)
    return makeTable(["", ...metrics],
      items.map(({ name, values }) =>
        [name, ...values.map((text, i) => formatValue(units[i], text))]));
  return makeTable(["", ...items.map(item => item.name)], metrics.map((metric, i) =>
    [metric, ...items.map(item => formatValue(units[i], item.values[i]))]));
}

/*
 * A closed card is filled when it is opened: wide tables are slow to lay out. The address keeps
 * what the user opened or closed, for all hosts.
 */
function makeCard(section, title, startsOpen, makeContent) {
  const card = make("details.card", make("summary", title));
  const key = `${section.key}.${title}`;
  const fill = () => card.open && card.children.length === 1 && card.append(makeContent());
  let wasOpen = address.get(key) ? address.get(key) === "open" : section.isOpen || startsOpen;

  card.open = wasOpen;
  card.addEventListener("toggle", () => {
    fill();
    if (card.open !== wasOpen)
      address.set({ [key]: card.open ? "open" : "closed" });
    wasOpen = card.open;
  });
  fill();
  return card;
}

function makeCpuCard(section, block, scope) {
  const cpus = block.rows.map(([cpu, ...values]) =>
    ({ name: cpu < 0 ? "Node" : `Core ${cpu}`, values }));

  return makeCard(section, `${scope.title} ${block.name}`, Boolean(scope.isOpen),
    () => makeValues(block, cpus, false));
}

/* A job's start and end are missing if they lie outside the log, which is worth saying. */
function valuesOf(host, { name, metrics, rows: [[, ...values]] }, scope) {
  const job = scope.isJob && host.jobs.find(each => each.name === name);

  return values.map((text, i) => job && text === "-" && ["start_s", "end_s"].includes(metrics[i]) ?
    describeOpenEnd(job, metrics[i] === "start_s", host.node) : text);
}

function makeScopeCard(section, blocks, scope) {
  const itemOf = block =>
    ({ name: block.name || "Node", values: valuesOf(section.host, block, scope) });
  const hasRowForEach = scope.isJob || blocks.length > BLOCK_COLUMNS_MAX;

  return makeCard(section, scope.title, Boolean(scope.isOpen), () =>
    makeValues(blocks[0], blocks.sort((a, b) => b.weight - a.weight).map(itemOf), hasRowForEach));
}

/* `section` has the `host`, the `key` of its record, a `title`, and whether all of it `isOpen`. */
function describeRecord({ scopes }, section) {
  const { blocks, leftOut } = section.host[section.key];
  const scopeOf = ({ scope }) => scopes.find(({ name }) => name === scope) || { title: scope };
  const hasOwnCard = block => block.rows.length > 1 || scopeOf(block).hasTableEach;
  const alike = new Map();

  if (!blocks.length)
    return [];
  for (const block of blocks.filter(each => !hasOwnCard(each))) {
    const key = JSON.stringify([block.scope, block.metrics]);

    alike.set(key, [...alike.get(key) || [], block]);
  }
  const cards = [
    ...blocks.filter(hasOwnCard).map(block => makeCpuCard(section, block, scopeOf(block))),
    ...[...alike.values()].map(group => makeScopeCard(section, group, scopeOf(group[0]))),
  ];

  return [
    make("h2", section.title),
    make("div.cards", ...cards.sort((a, b) => b.open - a.open)),
    ...explainMarks(blocks.flatMap(block => block.rows.flatMap(row => row.slice(1)))),
    ...leftOut ? [makeNote(`Left out: ${plural(leftOut, "row")} of the shortest-lived jobs and ` +
      "devices and the least busy processes. Choose with --from, --to or --name.")] : [],
  ];
}

function describeTotals(report, host, suffix) {
  const isOpen = host.node.slots.length < 2;

  return [["total", "Totals"], ["sinceBoot", "Since boot"]].flatMap(([key, title]) =>
    describeRecord(report, { host, key, title: title + suffix, isOpen }));
}

function describeSystem(host, suffix) {
  return host.facts.length ? makeSection(`System${suffix}`, [], host.facts) : [];
}
