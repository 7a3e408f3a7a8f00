import { optionList, quoteString, statement } from "./api.js";
import { h } from "./dom.js";
import { switches, throughputSlider } from "./tuning.js";
import { card, field, form, message, select, table } from "./widgets.js";

/** @import {Overview} from "./api.js" */
/** @import {Dataset} from "./dataset.js" */

/** @type {{name: string, label: string, usual: string, only?: string}[]} */
const periods = [
  { name: "archive.interval", label: "Archive every", usual: "2min" },
  { name: "hot.retention", label: "Keep archived rows on disk for", usual: "1h" },
  { name: "retention", label: "Keep rows for", usual: "forever", only: "stream" },
  { name: "changelog.retention", label: "Keep changes for", usual: "7d", only: "table" },
  { name: "version.retention", label: "Keep versions for", usual: "7d" },
];

/**
 * @param {Dataset} d
 * @param {AbortSignal} _signal
 * @param {Overview} overview
 */
export function settingsTab(d, _signal, overview) {
  const slider = d.kind === "stream" ? throughputSlider(overview, d.shards) : null;
  const tuning = switches(d.options);
  const replicas = select("replicas", ["1", "3", "5", "7"], d.options.replicas);
  const inputs = periods.filter(({ only = d.kind }) => only === d.kind)
    .map((period) => ({ ...period, input: h("input", { name: period.name, value: d.options[period.name], placeholder: period.usual, spellcheck: "false" }) }));
  if (slider) slider.input.disabled = d.key.length > 0;

  /** @returns {Record<string, string>} */
  const wanted = () => ({
    ...tuning.options(), replicas: replicas.value, ...(slider && { throughput: slider.throughput() }),
    ...Object.fromEntries(inputs.map(({ name, input }) => [name, input.value.trim()])),
  });
  const saved = wanted();
  const submit = async () => {
    const changes = Object.entries(wanted()).filter(([name, value]) => value !== saved[name]);
    if (changes.length === 0) return ["Nothing has changed."];
    const lost = changes.filter(([name, value]) => name.endsWith("retention") && name !== "hot.retention" &&
      (value || periods.find((period) => period.name === name)?.usual)?.toLowerCase() !== "forever");
    if (lost.length > 0 && !confirm(`What is older than the new ${lost.map(([name]) => name).join(" and ")} is deleted for good. Go on?`)) return [];
    const alter = `ALTER ${d.kind.toUpperCase()} ${d.quoted}`;
    const [set, reset] = [changes.filter(([, value]) => value), changes.filter(([, value]) => !value)];
    /** @type {string[]} */
    const notices = [];
    for (const [some, sql] of /** @type {[typeof changes, string][]} */ ([
      [set, `${alter} SET (${optionList(Object.fromEntries(set))})`],
      [reset, `${alter} RESET (${reset.map(([name]) => quoteString(name)).join(", ")})`],
    ])) {
      if (some.length > 0) notices.push(...(await statement(sql)).notices);
      Object.assign(saved, Object.fromEntries(some));
    }
    return ["Saved.", ...notices];
  };

  const others = Object.entries(d.options).filter(([name]) => !(name in saved) && name !== "partitions");
  return [
    d.role !== "owner" && message("info", "Only an owner can change these."),
    form(submit, h("fieldset", { disabled: d.role !== "owner" },
      card("Traffic", slider?.element, tuning.elements),
      card("Keeping", h("div", { class: "fields" }, field("Replicas", replicas, "replicas"), inputs.map(({ name, label, input }) => field(label, input, name)))),
      h("div", { class: "row" }, h("button", { class: "primary", id: "save" }, "Save")))),
    others.length > 0 && card("Other options", table(["Option", "Value"], others.map(([name, value]) => [h("code", {}, name), value]))),
  ];
}
