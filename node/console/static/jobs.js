import { get, quoteName, records, script, statement } from "./api.js";
import { h } from "./dom.js";
import { bytes, count, counted, millis, moment } from "./format.js";
import { drawGraph } from "./graph.js";
import { badge, card, heading, hint, href, live, message, numeric, report, stats, table, valueCells } from "./widgets.js";

/** @import {Operator} from "./graph.js" */

/** @typedef {Record<"number" | "status" | "startedMicros" | "bytes" | "durationMicros" | "publishMicros" | "error", string>} Checkpoint */
/**
 * @typedef {Record<"name" | "sql" | "guarantee" | "state" | "node" | "error" | "owner" | "lateRows" | "rejectedRows", string>
 *   & {lag?: string, operators: Operator[], checkpoints: Checkpoint[]}} Job
 */

const checkpointsShown = 10;
const rejectsShown = 50;

/** @param {Job} job */
const lagOf = (job) => (job.lag === undefined ? "–" : count(job.lag));

/** @param {AbortSignal} signal */
export function jobsPage(signal) {
  const draw = async () => {
    /** @type {{job: Job}[]} */
    const listed = await get("jobs", signal);
    const rows = listed.map(({ job }) => [
      h("a", { href: href("jobs", job.name) }, job.name), badge(job.state), job.guarantee, job.node || "–", lagOf(job), count(job.lateRows), count(job.rejectedRows),
    ]);
    return h("div", { class: "card" }, table(["Name", "State", "Guarantee", "Node", numeric("Lag"), numeric("Late rows"), numeric("Rejected rows")], rows,
      ["There are no jobs yet. Start one with ", h("code", {}, "CREATE JOB"), " in the ", h("a", { href: href("sql") }, "SQL editor"), "."]));
  };
  return [heading("Jobs"), live(signal, 2000, draw).element];
}

/**
 * @param {string} name
 * @param {AbortSignal} signal
 */
export async function jobPage(name, signal) {
  /** @returns {Promise<{job: Job, manages: boolean}>} */
  const load = async () => (await get(`jobs/${encodeURIComponent(name)}`, signal))[0];
  name = (await load()).job.name;
  const state = h("span", { id: "state" });
  const outcome = h("div", { class: "outcome" });
  const control = h("button", { id: "control", hidden: true });
  const rejects = rejectsOf(name, signal);
  const details = live(signal, 1000, async () => {
    const { job, manages } = await load();
    const verb = job.state === "running" ? "Pause" : "Resume";
    state.replaceChildren(badge(job.state));
    Object.assign(control, { hidden: !manages || job.state === "finished", textContent: verb });
    control.onclick = () => report(outcome, async () => {
      const { notices } = await statement(`${verb.toUpperCase()} JOB ${quoteName(name)}`);
      await details.refresh();
      return notices;
    });
    return [
      h("div", { id: "error" }, job.error && message(job.state === "failed" ? "bad" : "warn", job.error)),
      stats([
        ["Guarantee", job.guarantee], ["Node", job.node || "None"], ["Lag", [lagOf(job), h("small", {}, "rows")]],
        ["Late rows", count(job.lateRows)], ["Rejected rows", count(job.rejectedRows)],
      ]),
      card("Graph", job.operators.length ? drawGraph(job.operators, job.state === "running") : hint("It cannot be shown now."),
        hint("Backpressure is the share of the last second that a step waited for those after it. Steps that run as one are counted at their last.")),
      checkpoints(job.checkpoints),
      rejects(job),
      card("Statement", h("pre", { class: "wrap" }, job.sql), job.owner && hint(`It runs with the rights of ${job.owner}.`)),
    ];
  });
  return [heading(name, state, h("div", { class: "row end" }, control)), outcome, details.element];
}

/** @param {Checkpoint[]} all */
function checkpoints(all) {
  const took = (/** @type {string} */ micros, /** @type {boolean} */ known) => (known ? millis(Number(micros) / 1000) : "–");
  const rows = all.slice(-checkpointsShown).reverse().map((c) => [
    c.number, c.status === "running" ? h("span", { class: "badge" }, c.status) : badge(c.status), moment(Number(c.startedMicros) / 1000),
    c.durationMicros === "0" ? "–" : bytes(Number(c.bytes)), took(c.durationMicros, c.durationMicros !== "0"), took(c.publishMicros, c.status === "completed"), c.error,
  ]);
  const section = card("Checkpoints",
    table(["Number", "Status", "Started (UTC)", numeric("Size"), numeric("Duration"), numeric("Then until visible"), "Error"], rows, "It has taken none yet."));
  section.id = "checkpoints";
  return section;
}

/**
 * Returns a function that draws the rejects. They can be many, so they are fetched apart, and only when their number has changed.
 * @param {string} name
 * @param {AbortSignal} signal
 */
function rejectsOf(name, signal) {
  /** @type {Record<string, string | null>[]} */
  let rows = [];
  let [fetchedFor, due, trouble, truncated] = [0, 0, "", false];
  const refetch = async (/** @type {number} */ total) => {
    due = Infinity;
    const { results: [result], error } = await script(`SHOW REJECTS FROM JOB ${quoteName(name)}`, signal).catch((error) => ({ results: [], error }));
    [trouble, due] = [error?.message ?? "", Date.now() + 10_000];
    if (!error) [rows, truncated, fetchedFor] = [records(result).sort((a, b) => Date.parse(b.time ?? "") - Date.parse(a.time ?? "")).slice(0, rejectsShown), result.truncated, total];
  };
  return (/** @type {Job} */ job) => {
    const total = Number(job.lateRows) + Number(job.rejectedRows);
    if ((trouble || total !== fetchedFor) && Date.now() >= due) refetch(total);
    const section = card("Rejects",
      trouble ? message("bad", trouble) : table(["Time (UTC)", "Reason", "Row"], rows.map((r) => [h("span", { class: "meta" }, moment(r.time ?? 0)), r.reason, valueCells([r.row])]),
        total ? "Loading…" : "No row was rejected or late."),
      rows.length > 0 && total > rows.length && hint(`${truncated ? "Some" : "The latest"} of ${counted(total, "row")}. `, h("code", {}, "SHOW REJECTS"), " has more."));
    section.id = "rejects";
    return section;
  };
}
