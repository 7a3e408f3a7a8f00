import { get, records, statement } from "./api.js";
import { trafficCharts } from "./charts.js";
import { h } from "./dom.js";
import { count, counted, moment } from "./format.js";
import { permissionsTab } from "./permissions.js";
import { rowsTab } from "./rows.js";
import { settingsTab } from "./settings.js";
import { badge, card, heading, hint, href, live, message, numeric, table } from "./widgets.js";

/** @import {Child} from "./dom.js" */
/** @import {Overview, Result} from "./api.js" */
/** @import {Moment} from "./charts.js" */

/**
 * @typedef {object} Dataset
 * @property {string} name
 * @property {string} quoted As SQL takes it.
 * @property {string} main The name without a branch.
 * @property {string} quotedMain
 * @property {string} kind
 * @property {string} comment
 * @property {string} role
 * @property {boolean} grants The user may grant roles on it.
 * @property {number} shards
 * @property {string[]} key
 * @property {Record<string, string>} options
 * @property {number} batchBytes
 * @property {{name: string, type: string, required: boolean, partition: boolean, comment: string}[]} columns
 * @property {string[]} advice
 * @property {number} momentSeconds
 * @property {Moment[]} moments
 */

/** @type {Record<string, (d: Dataset, signal: AbortSignal, overview: Overview) => Child>} */
const tabs = {
  Rows: rowsTab, Traffic: trafficTab, Schema: schemaTab, Settings: settingsTab, Shards: shardsTab,
  Versions: versionsTab, Branches: branchesTab, Groups: groupsTab, Permissions: permissionsTab,
};

/**
 * @param {string} name
 * @param {AbortSignal} signal
 * @returns {Promise<Dataset>}
 */
const load = (name, signal) => get(`datasets/${encodeURIComponent(name)}`, signal);

/**
 * @param {string} name
 * @param {string | undefined} tab
 * @param {Overview} overview
 * @param {AbortSignal} signal
 */
export async function datasetPage(name, tab, overview, signal) {
  const d = await load(name, signal);
  const chosen = Object.keys(tabs).find((title) => title.toLowerCase() === tab) ?? "Rows";
  const facts = [
    counted(d.shards, d.kind === "table" ? "bucket" : "partition"), d.key.length > 0 && `key ${d.key.join(", ")}`, overview.user && `your role: ${d.role}`, d.comment,
  ];
  return [
    heading(d.name, badge(d.kind), hint(facts.filter(Boolean).join(" · "))),
    h("nav", { class: "tabs", "aria-label": "Parts of the dataset" }, Object.keys(tabs).map((title) =>
      h("a", { href: href("datasets", d.name, title.toLowerCase()), "aria-current": title === chosen && "page" }, title))),
    h("div", { class: "stack" }, tabs[chosen](d, signal, overview)),
  ];
}

/**
 * @param {Dataset} first
 * @param {AbortSignal} signal
 */
function trafficTab(first, signal) {
  return live(signal, 2000, async () => {
    const d = await load(first.name, signal);
    const settings = h("a", { href: href("datasets", d.name, "settings") }, "Settings");
    const writes = d.moments.slice(-30).reduce((sum, m) => sum + m.batches, 0);
    const otherwise = writes >= 20 ? `The type ${d.options.type} suits the recent writes.` : "There are too few recent writes to advise on the type.";
    return [
      h("div", { id: "advice", class: "stack" }, d.advice.length ? d.advice.map((text) => message("warn", text, ". See ", settings.cloneNode(true), ".")) : message("info", otherwise)),
      trafficCharts(d),
      hint("The last five minutes. When the average batch nears its limit, high-throughput carries more. When most batches expire nearly empty, low-latency loses nothing."),
    ];
  }).element;
}

/**
 * @param {string} sql
 * @param {AbortSignal} signal
 * @param {(rows: Record<string, string | null>[]) => Child} draw
 */
const shown = (sql, signal, draw) => live(signal, 3000, async () => draw(records(await statement(sql, signal)))).element;

/** @param {string | null} n */
const figure = (n) => (n === null ? "–" : count(n));

/** @param {string | null} time */
const when = (time) => (time === null ? "–" : moment(time));

/** @param {string | null} array */
const joined = (array) => JSON.parse(array ?? "[]").join(", ");

/**
 * @param {Dataset} d
 * @param {AbortSignal} signal
 */
function schemaTab(d, signal) {
  const rows = d.columns.map((c) => [
    h("bdi", {}, c.name), h("code", {}, c.type),
    h("div", { class: "row" }, d.key.includes(c.name) && badge("key"), c.partition && badge("partition"), c.required && badge("not null")), c.comment,
  ]);
  return [
    card("Columns", table(["Name", "Type", "Constraints", "Comment"], rows)),
    card("As SQL", shown(`SHOW CREATE ${d.quoted}`, signal, ([row]) => h("pre", { class: "wrap" }, row.statement))),
  ];
}

/**
 * @param {Dataset} d
 * @param {AbortSignal} signal
 */
function shardsTab(d, signal) {
  const isTable = d.kind === "table";
  const heads = [isTable ? "Bucket" : "Partition", "Leader", "Replicas", ...[...(isTable ? ["Rows"] : []), "First offset", "First on disk", "First not archived", "End"].map(numeric)];
  return card(isTable ? "Buckets" : "Partitions", shown(`SHOW ${isTable ? "BUCKETS" : "PARTITIONS"} FROM ${d.quoted}`, signal, (rows) =>
    table(heads, rows.map((r) => [
      r.bucket ?? r.partition, r.leader ?? badge("down"), joined(r.replicas),
      ...[...(isTable ? [r.rows] : []), r.start_offset, r.hot_offset, r.archived_offset, r.end_offset].map(figure),
    ]))));
}

/**
 * @param {Dataset} d
 * @param {AbortSignal} signal
 */
function versionsTab(d, signal) {
  const draw = async () => {
    /** @type {{newest: Result, older: number}} */
    const { newest, older } = await get(`datasets/${encodeURIComponent(d.name)}/versions`, signal);
    const rows = records(newest).reverse();
    return [
      table(["Version", "Time (UTC)", numeric("Rows"), "Kind", "Tags"],
        rows.map((r) => [r.version, when(r.time), figure(r.rows), r.kind, joined(r.tags)]), "Nothing has been archived yet."),
      older > 0 && hint(`And ${counted(older, "older version")}.`),
      rows.length > 0 && hint("The Apache Paimon table is at ", h("code", {}, rows[0].location), ". Query a version with ", h("code", {}, `VERSION AS OF ${rows[0].version}`), "."),
    ];
  };
  // Listing them reads the archive.
  return card("Versions", live(signal, 30_000, draw).element);
}

/**
 * @param {Dataset} d
 * @param {AbortSignal} signal
 */
function branchesTab(d, signal) {
  const link = (/** @type {string | null} */ branch) => h("a", { href: href("datasets", branch === "main" ? d.main : `${d.main}@${branch}`) }, branch);
  return card("Branches",
    shown(`SHOW BRANCHES FROM ${d.quoted}`, signal, (rows) =>
      table(["Name", numeric("Latest version"), "Time (UTC)", numeric("Rows in it")], rows.map((r) => [link(r.name), r.version ?? "–", when(r.time), figure(r.rows)]))),
    hint("Make one with ", h("code", {}, `ALTER ${d.kind.toUpperCase()} ${d.quoted} CREATE BRANCH dev`), "."));
}

/**
 * @param {Dataset} d
 * @param {AbortSignal} signal
 */
function groupsTab(d, signal) {
  return card("Consumer groups", shown(`SHOW GROUPS FROM ${d.quoted}`, signal, (rows) =>
    table(["Name", numeric("Members"), numeric("Lag, in rows")], rows.map((r) => [h("bdi", {}, r.name), figure(r.members), figure(r.lag)]), "No group reads it.")));
}
