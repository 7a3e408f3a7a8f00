import { get, optionList, quoteName, statement } from "./api.js";
import { h } from "./dom.js";
import { switches, throughputSlider } from "./tuning.js";
import { card, field, form, heading, hint, href, message, select } from "./widgets.js";

/** @import {Overview} from "./api.js" */

const types = [
  "STRING", "BOOLEAN", "TINYINT", "SMALLINT", "INT", "BIGINT", "FLOAT", "DOUBLE", "DECIMAL(18, 2)", "DATE", "TIMESTAMP", "TIMESTAMP_LTZ", "BINARY",
  "ARRAY<STRING>", "MAP<STRING, STRING>", "STRUCT<a: INT, b: STRING>",
];
// A type goes into the statement as it is typed, so it must not be able to end that.
const typePattern = "[\\p{L}\\p{N}_ ,:<>\\(\\)]+";

/** @param {AbortSignal} signal */
export async function definePage(signal) {
  /** @type {Overview} */
  const overview = await get("overview", signal);
  if (overview.writableDatabases.length === 0) return [heading("Define a stream"), message("info", "That takes the role editor on a database, which you lack.")];
  const name = h("input", { name: "name", required: true, "data-focus": true, pattern: ".*\\S.*", spellcheck: "false", placeholder: "orders" });
  const database = select("database", overview.writableDatabases, "default");
  const slider = throughputSlider(overview, 1);
  const tuning = switches({});
  const preview = h("pre", { id: "statement", tabindex: 0 });
  const columns = columnEditor(() => show());
  const fullName = () => (database.value === "default" ? [] : [database.value]).concat(name.value.trim() || "…");
  const sql = () => {
    const key = columns.key().join(",");
    const options = { throughput: slider.throughput(), ...(key && { key }), ...tuning.options() };
    return `CREATE STREAM ${fullName().map(quoteName).join(".")} (\n  ${columns.definitions().join(",\n  ")}\n) WITH (${optionList(options)})`;
  };
  const show = () => (preview.textContent = sql());
  const submit = async () => {
    if (columns.key().some((name) => name.includes(","))) throw new Error("A column of the key cannot have a comma in its name.");
    const { notices } = await statement(sql());
    if (notices.length > 0) return ["The stream is created.", ...notices];
    if (!signal.aborted) location.hash = href("datasets", fullName().join("."));
    return [];
  };
  const whole = form(submit,
    card("Name", h("div", { class: "fields" }, field("Stream", name, "Letters, digits, _ and -."), field("Database", database))),
    card("Columns", columns.element),
    card("Traffic", slider.element, tuning.elements),
    card("As SQL", preview),
    h("div", { class: "row" }, h("button", { class: "primary" }, "Create stream"), h("a", { class: "button", href: href("datasets") }, "Cancel")));
  whole.addEventListener("input", show);
  show();
  return [heading("Define a stream"), whole];
}

/** @param {() => void} changed */
function columnEditor(changed) {
  /** @type {Set<{name: HTMLInputElement, type: HTMLInputElement, required: HTMLInputElement, key: HTMLInputElement}>} */
  const columns = new Set();
  const body = h("tbody");
  const add = () => {
    const column = {
      name: h("input", { name: "column", required: true, pattern: ".*\\S.*", spellcheck: "false", "aria-label": "Column name" }),
      type: h("input", { name: "column-type", spellcheck: "false", "aria-label": "Column type", list: "types", pattern: typePattern, placeholder: "STRING" }),
      required: h("input", { type: "checkbox", "aria-label": "Not null" }),
      key: h("input", { type: "checkbox", "aria-label": "Part of the key" }),
    };
    const remove = () => {
      columns.delete(column);
      row.remove();
      addButton.focus();
      changed();
    };
    const row = h("tr", {}, [...Object.values(column), h("button", { type: "button", class: "quiet", onclick: remove }, "Remove")].map((control) => h("td", {}, control)));
    columns.add(column);
    body.append(row);
    return column;
  };
  const addButton = h("button", { type: "button", id: "add-column", onclick: () => (add().name.focus(), changed()) }, "Add a column");
  add();
  return {
    definitions: () => [...columns].map((c) => `${quoteName(c.name.value.trim() || "…")} ${c.type.value.trim() || "STRING"}${c.required.checked ? " NOT NULL" : ""}`),
    key: () => [...columns].filter((c) => c.key.checked).map((c) => c.name.value.trim()),
    element: [
      h("table", { class: "editor" }, h("thead", {}, h("tr", {}, ["Name", "Type", "Not null", "Key", ""].map((head) => h("th", { scope: "col" }, head)))), body),
      h("datalist", { id: "types" }, types.map((type) => h("option", { value: type }))),
      h("div", { class: "row" }, addButton, hint("Rows with equal values in the key's columns stay in order.")),
    ],
  };
}
