import { script } from "./api.js";
import { download } from "./csv.js";
import { h } from "./dom.js";
import { count, counted, millis } from "./format.js";
import { failure, heading, hint, message, resultTable } from "./widgets.js";

/** @import {Overview, Result} from "./api.js" */

const draftKey = "tarn-sql";
const rowsAtOnce = 200;

/**
 * @param {Overview} overview
 * @param {AbortSignal} signal
 */
export function sqlPage(overview, signal) {
  const example = overview.datasets.find(({ name }) => /^[A-Za-z_]\w*$/.test(name));
  const editor = h("textarea", { id: "editor", rows: 8, "data-focus": true, spellcheck: "false", autocapitalize: "off", "aria-label": "SQL" });
  editor.value = sessionStorage.getItem(draftKey) ?? (example ? `SELECT * FROM ${example.name} LIMIT 100` : "SHOW NODES");
  const status = h("span", { class: "hint", role: "status" });
  const output = h("div", { id: "results", class: "stack" });
  /** @type {AbortController | null} */
  let running = null;

  const run = async () => {
    const selected = editor.value.slice(editor.selectionStart, editor.selectionEnd);
    if (running) return;
    const attempt = (running = new AbortController());
    const started = performance.now();
    [cancel.hidden, status.textContent] = [false, "Running… Leaving this page cancels it."];
    output.replaceChildren();
    try {
      const { results, error } = await script(selected.trim() ? selected : editor.value, AbortSignal.any([signal, attempt.signal]));
      output.append(...results.flatMap(drawResult));
      if (error) output.append(message("bad", h("pre", {}, error.message)));
      else if (!output.hasChildNodes()) output.append(message("good", results.length ? "Done." : "There is no statement to run."));
      status.textContent = `Took ${millis(performance.now() - started)}.`;
    } catch (error) {
      output.append(attempt.signal.aborted ? message("warn", "Cancelled. A change that had begun may still be made.") : failure(error));
      status.textContent = "";
    }
    [running, cancel.hidden] = [null, true];
  };
  const cancel = h("button", { hidden: true, onclick: () => (running?.abort(), editor.focus()) }, "Cancel");
  editor.onkeydown = (event) => {
    if (event.key !== "Enter" || !(event.ctrlKey || event.metaKey)) return;
    event.preventDefault();
    run();
  };
  editor.oninput = () => sessionStorage.setItem(draftKey, editor.value.length < 1 << 20 ? editor.value : "");
  return [
    heading("SQL"),
    h("div", { class: "card" }, editor, h("div", { class: "row" },
      h("button", { class: "primary", id: "run", onclick: run }, "Run"), cancel, status,
      h("span", { class: "hint end" }, h("kbd", {}, "Ctrl"), " ", h("kbd", {}, "Enter"), " runs the selection, or else all."))),
    output,
  ];
}

/** @param {Result} result */
function drawResult(result) {
  const notices = result.notices.map((text) => message("info", text));
  if (result.columns.length === 0) return result.truncated ? [message("info", "A statement is done, but this page has no room for what it gave.")] : notices;
  const body = h("div");
  let shown = 0;
  const showMore = () => {
    shown = Math.min(shown * 2 || rowsAtOnce, result.rows.length);
    body.replaceChildren(resultTable({ ...result, rows: result.rows.slice(0, shown) }));
    [more.hidden, more.textContent] = [shown === result.rows.length, `Show more than these ${count(shown)}`];
  };
  const more = h("button", { onclick: showMore });
  showMore();
  return [...notices, h("section", { class: "card" },
    h("div", { class: "row" }, h("strong", {}, result.truncated ? `The first ${counted(result.rows.length, "row")}` : counted(result.rows.length, "row")),
      h("button", { class: "end download", onclick: () => download(result) }, "Download CSV")),
    result.truncated && hint("The result has more rows than this page, or its download, can hold. ", h("code", {}, "tarn sql --format csv"), " gives all."),
    body, h("div", { class: "row" }, more))];
}
