/* A host's totals and its description. A block's row is its CPU (-1: the node), then its values. */
/* global make, makeNote, makeTable, explainMarks, formatTime, isClockTime, plural */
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

function makeCpuCard(block, scope, isOpen) {
  const cpus = block.rows.map(([cpu, ...values]) =>
    ({ name: cpu < 0 ? "Node" : `Core ${cpu}`, values }));

  return makeCard(`${scope.title} ${block.name}`, isOpen || Boolean(scope.isOpen),
    () => makeValues(block, cpus, false));
}

function makeScopeCard(blocks, scope, isOpen) {
  const items = blocks.map(({ name, rows }) =>
    ({ name: name || "Node", values: rows[0].slice(1) }));

  return makeCard(scope.title, isOpen || Boolean(scope.isOpen),
    () => makeValues(blocks[0], items, scope.isList || items.length > BLOCK_COLUMNS_MAX));
}

function describeRecord({ scopes }, title, { blocks, leftOut }, isAllThereIs) {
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
    ...blocks.filter(hasOwnCard).map(block => makeCpuCard(block, scopeOf(block), isAllThereIs)),
    ...[...alike.values()].map(group => makeScopeCard(group, scopeOf(group[0]), isAllThereIs)),
  ];

  return [
    make("h2", title),
    make("div.cards", ...cards.sort((a, b) => b.open - a.open)),
    ...explainMarks(blocks.flatMap(block => block.rows.flatMap(row => row.slice(1)))),
    ...leftOut ? [makeNote(`Left out: the ${plural(leftOut, "shortest-lived job")} or devices. ` +
      "Choose with --from, --to or --name.")] : [],
  ];
}

function describeTotals(report, host, suffix) {
  const isAllThereIs = host.node.slots.length < 2;

  return [...describeRecord(report, `Totals${suffix}`, host.total, isAllThereIs),
    ...describeRecord(report, `Since boot${suffix}`, host.sinceBoot, isAllThereIs)];
}

function describeSystem(host, suffix) {
  return host.facts.length ?
    [make("h2", `System${suffix}`), make("div.card", makeTable([], host.facts))] : [];
}
