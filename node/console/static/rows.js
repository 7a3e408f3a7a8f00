import { get, Refusal, request, statement } from "./api.js";
import { h } from "./dom.js";
import { count, counted, moment } from "./format.js";
import { card, field, form, hint, live, numeric, resultTable, table, valueCells, valueHeads } from "./widgets.js";

/** @import {Cells, Column} from "./api.js" */
/** @import {Dataset} from "./dataset.js" */

/** @typedef {{time: string, partition: number, offset: number, op: string, cells: Cells}} Arrival */

const rowsShown = 50;

/**
 * @param {Dataset} d
 * @param {AbortSignal} signal
 */
export function rowsTab(d, signal) {
  return [d.kind === "table" && currentRows(d, signal), arrivals(d, signal), d.role !== "viewer" && writer(d)];
}

/**
 * @param {Dataset} d
 * @param {AbortSignal} signal
 */
function currentRows(d, signal) {
  return card("Current rows", live(signal, 2000, async () => {
    const result = await statement(`SELECT * FROM ${d.quoted} LIMIT ${rowsShown}`, signal);
    return [resultTable(result, "The table is empty."), result.rows.length === rowsShown && hint(`These are the first ${rowsShown}.`)];
  }).element);
}

/**
 * @param {Dataset} d
 * @param {AbortSignal} signal
 */
function arrivals(d, signal) {
  const isTable = d.kind === "table";
  let [id, after] = ["", ""];
  let paused = false;
  /** @type {Column[]} */
  let columns = [];
  /** @type {Arrival[]} */
  let rows = [];
  let passedOver = false;
  const fetchNewest = async () => {
    /** @type {{id: string, columns: Column[], rows: Arrival[], arrived: number, after: string}} */
    const tail = await get(`datasets/${encodeURIComponent(d.name)}/tail?after=${after}`, signal);
    // After a change of columns, or of the dataset behind the name, it starts afresh.
    const same = after === "" || (tail.id === id && JSON.stringify(tail.columns) === JSON.stringify(columns));
    passedOver = after !== "" && tail.arrived > tail.rows.length;
    rows = tail.rows.concat(same && after !== "" ? rows : []).slice(0, rowsShown);
    [id, columns, after] = [tail.id, tail.columns, same ? tail.after : ""];
  };
  const draw = async () => {
    if (!paused) await fetchNewest();
    const meta = (/** @type {Arrival} */ r) => [moment(r.time), r.partition, count(r.offset)].map((text) => h("span", { class: "meta" }, text));
    return [
      table(["Arrived (UTC)", numeric(isTable ? "Bucket" : "Partition"), numeric("Offset"), ...(isTable ? ["Change"] : []), ...valueHeads(columns)],
        rows.map((r) => [...meta(r), ...(isTable ? [h("code", {}, r.op)] : []), ...valueCells(r.cells)]), "No rows yet. They appear here as they arrive."),
      passedOver && hint("Rows arrive faster than this page shows them."),
    ];
  };
  const pause = h("button", {}, "Pause");
  pause.onclick = () => (pause.textContent = (paused = !paused) ? "Resume" : "Pause");
  const section = card(isTable ? "Live changes" : "Live rows", h("div", { class: "corner" }, pause), live(signal, 500, draw).element);
  section.id = "arrivals";
  return section;
}

// crypto.randomUUID is absent from a page that came without TLS.
const newKey = () => `console-${crypto.getRandomValues(new Uint32Array(4)).join("-")}`;

/** @param {Dataset} d */
function writer(d) {
  const example = JSON.stringify(Object.fromEntries(d.columns.slice(0, 6).map((column) => [column.name, "…"])));
  const text = h("textarea", { name: "rows", rows: 3, required: true, spellcheck: "false", placeholder: example });
  // The key lasts until a write succeeds, so that after an error the same or the corrected text stores only what is missing.
  let [key, firstText] = [newKey(), ""];
  const submit = async () => {
    const corrected = text.value !== (firstText ||= text.value);
    const { body, notices } = await request(`v1/datasets/${encodeURIComponent(d.name)}/rows`, { method: "POST", body: text.value, headers: { "Idempotency-Key": key } })
      .catch((error) => {
        if (!(error instanceof Refusal) || error.status !== 409 || !corrected) throw error;
        [key, firstText] = [newKey(), ""];
        throw new Error(`${error.message}. Writing again stores all of the text, beside whatever earlier attempts have stored.`);
      });
    [text.value, key, firstText] = ["", newKey(), ""];
    return [`Stored ${counted(body.rows, "row")}.`, ...(notices ? [notices] : [])];
  };
  return card("Write rows", form(submit, field("JSON lines, or CSV with a header", text), h("div", { class: "row" }, h("button", { class: "primary", id: "write" }, "Write"))));
}
