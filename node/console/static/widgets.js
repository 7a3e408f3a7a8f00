import { h, update } from "./dom.js";

/** @import {Child} from "./dom.js" */
/** @import {Cells, Column, Result} from "./api.js" */

/**
 * @param {string} section
 * @param {...string} parts
 */
export const href = (section, ...parts) => ["#", section, ...parts.map(encodeURIComponent)].join("/");

/**
 * @param {Child} title
 * @param {...Child} more
 */
export const heading = (title, ...more) => h("header", { class: "heading" }, h("h1", { tabindex: -1 }, title), ...more);

/**
 * @param {string} title
 * @param {...Child} content
 */
export const card = (title, ...content) => h("section", { class: "card", "aria-label": title }, h("h2", {}, title), ...content);

/** @param {...Child} content */
export const hint = (...content) => h("p", { class: "hint" }, ...content);

/**
 * @param {"good" | "warn" | "bad" | "info"} tone
 * @param {...Child} content
 */
export const message = (tone, ...content) => h("div", { class: `message ${tone}`, role: tone === "bad" ? "alert" : "status" }, ...content);

/** @type {Record<string, string | undefined>} */
const tones = { up: "good", running: "good", completed: "good", down: "bad", failed: "bad", draining: "warn", paused: "warn" };

/** @param {string} word */
export const badge = (word) => h("span", { class: `badge ${Object.hasOwn(tones, word) ? tones[word] : ""}` }, word);

/** @param {[string, Child][]} figures */
export const stats = (figures) =>
  h("dl", { class: "stats" }, figures.map(([name, value]) => h("div", {}, h("dt", {}, name), h("dd", {}, value))));

/**
 * @param {(string | {name: Child, numeric?: boolean})[]} heads
 * @param {Child[][]} rows
 * @param {Child} empty What to say in place of no rows.
 */
export function table(heads, rows, empty = "None.") {
  if (rows.length === 0) return h("p", { class: "empty" }, empty);
  const columns = heads.map((head) => (typeof head === "string" ? { name: head, numeric: false } : head));
  const align = columns.map((column) => column.numeric && "number");
  return h("div", { class: "scroll", tabindex: 0 }, h("table", {},
    h("thead", {}, h("tr", {}, columns.map((column, i) => h("th", { scope: "col", class: align[i] }, column.name)))),
    h("tbody", {}, rows.map((cells) => h("tr", {}, cells.map((cell, i) => h("td", { class: align[i] }, cell)))))));
}

/** @param {string} name */
export const numeric = (name) => ({ name, numeric: true });

/** @param {Column[]} columns */
export const valueHeads = (columns) => columns.map((column) => ({ name: h("span", { title: column.type }, column.name), numeric: column.numeric }));

const shownCharacters = 2000;

/** @param {Cells} cells */
export const valueCells = (cells) =>
  cells.map((text) =>
    text === null ? h("span", { class: "null" }, "null") : h("bdi", { class: "value" }, text.length > shownCharacters ? text.slice(0, shownCharacters) + "…" : text));

/**
 * @param {Result} result
 * @param {Child} empty
 */
export const resultTable = (result, empty = "No rows.") => table(valueHeads(result.columns), result.rows.map(valueCells), empty);

/**
 * @param {string} label
 * @param {HTMLElement} control
 * @param {Child} [help]
 */
export const field = (label, control, help) => h("label", { class: "field" }, h("span", {}, label), control, help && h("small", {}, help));

/**
 * @param {string} name
 * @param {string[]} choices
 * @param {string} [chosen]
 */
export const select = (name, choices, chosen) => h("select", { name }, choices.map((choice) => h("option", { selected: choice === chosen }, choice)));

/**
 * @param {string} name
 * @param {string} label
 * @param {string} help
 * @param {boolean} checked
 */
export function toggle(name, label, help, checked) {
  const input = h("input", { type: "checkbox", role: "switch", name, checked });
  return { input, element: h("label", { class: "toggle" }, input, h("span", {}, label, h("small", {}, help))) };
}

/**
 * Shows what some work has to say, or its error.
 * @param {HTMLElement} outcome
 * @param {() => Promise<string[]>} work
 */
export async function report(outcome, work) {
  if (outcome.ariaBusy === "true") return;
  outcome.ariaBusy = "true";
  outcome.replaceChildren();
  try {
    outcome.replaceChildren(...(await work()).map((text, i) => message(i === 0 ? "good" : "info", text)));
  } catch (error) {
    outcome.replaceChildren(failure(error));
  }
  outcome.ariaBusy = "false";
}

/** @param {unknown} error */
export const failure = (error) => message("bad", error instanceof Error ? error.message : String(error));

/**
 * @param {() => Promise<string[]>} submit
 * @param {...Child} content
 */
export function form(submit, ...content) {
  const outcome = h("div", { class: "outcome" });
  const onsubmit = (/** @type {Event} */ event) => {
    event.preventDefault();
    return report(outcome, submit);
  };
  return h("form", { onsubmit, autocomplete: "off" }, ...content, outcome);
}

const patienceMillis = 10_000;

/**
 * Returns an element that is drawn again and again, until a signal, while its tab is in view. After an error,
 * or without an answer, it keeps what it had, and says that this is old.
 * @param {AbortSignal} signal
 * @param {number} everyMillis
 * @param {() => Promise<Child>} draw
 */
export function live(signal, everyMillis, draw) {
  const trouble = h("div");
  const content = h("div", { class: "stack" }, h("p", { class: "empty" }, "Loading…"));
  let drawn = false;
  let asked = 0;
  const complain = (/** @type {Child} */ about) => {
    update(trouble, about);
    content.classList.toggle("stale", trouble.hasChildNodes());
  };
  const refresh = async () => {
    const number = ++asked;
    const overdue = setTimeout(() => complain(message("warn", `The node has not answered for ${patienceMillis / 1000} s.`)), patienceMillis);
    try {
      const children = await draw();
      if (number !== asked) return;
      update(content, children);
      complain(null);
      drawn = true;
    } catch (error) {
      if (signal.aborted) return;
      complain(failure(error));
      if (!drawn) update(content);
    } finally {
      clearTimeout(overdue);
    }
  };
  const loop = async () => {
    if (signal.aborted) return;
    if (!document.hidden || !drawn) await refresh();
    setTimeout(loop, everyMillis);
  };
  queueMicrotask(loop);
  return { element: h("div", { class: "live stack" }, trouble, content), refresh };
}
