import { h, svg } from "./dom.js";
import { bytes, compact, millis } from "./format.js";
import { card, hint } from "./widgets.js";

/** @import {Dataset} from "./dataset.js" */

/**
 * A few seconds of traffic. The averages and maxima are null without a write.
 * @typedef {Record<"rows" | "read" | "bytes" | "batches" | "expired", number> & Record<"batch" | "batchMax" | "latency" | "latencyMax", number | null>} Moment
 */
/** @typedef {{name: string, values: (number | null)[]}} Series */

const [width, height, left, right, top, bottom] = [520, 180, 64, 8, 10, 22];

/** @param {Dataset} d */
export function trafficCharts({ moments, momentSeconds, batchBytes }) {
  const of = (/** @type {string} */ name, /** @type {keyof Moment} */ key) => ({ name, values: moments.map((m) => m[key]) });
  const sum = (/** @type {"batches" | "expired"} */ key) => moments.reduce((total, m) => total + m[key], 0);
  const expired = sum("batches") > 0 ? ` ${Math.round((100 * sum("expired")) / sum("batches"))}% expired before they were full.` : "";
  return h("div", { class: "charts" },
    card("Throughput in rows", chart([of("Written", "rows"), of("Read", "read")], (n) => `${compact(n)}/s`, momentSeconds)),
    card("Throughput in bytes", chart([of("Written, before compression", "bytes")], (n) => `${bytes(n)}/s`, momentSeconds)),
    card("Write latency", chart([of("Average", "latency"), of("Slowest", "latencyMax")], millis, momentSeconds), hint("From a batch's arrival to its commit.")),
    card("Batch size", chart([of("Average", "batch"), of("Maximum", "batchMax")], bytes, momentSeconds), hint(`The limit is ${batchBytes >> 10} KiB.${expired}`)));
}

/** @param {number} most */
function roundUp(most) {
  const power = 10 ** Math.floor(Math.log10(most || 1));
  return ([1, 2, 4, 6, 8].find((n) => n * power >= most) ?? 10) * power;
}

/**
 * @param {Series[]} series
 * @param {(n: number) => string} show
 * @param {number} seconds Between two values.
 */
function chart(series, show, seconds) {
  const ceiling = roundUp(Math.max(...series.flatMap((s) => s.values.map((value) => value ?? 0))));
  const last = series[0].values.length - 1;
  const x = (/** @type {number} */ i) => (left + ((width - left - right) * i) / last).toFixed(1);
  const y = (/** @type {number} */ value) => (height - bottom - ((height - bottom - top) * value) / ceiling).toFixed(1);
  // A value with no neighbour shows as a dot.
  const path = (/** @type {Series} */ { values }) =>
    values.map((value, i) => (value === null ? "" : `${(values[i - 1] ?? null) === null ? "M" : "L"}${x(i)} ${y(value)}h0`)).join("");
  const latest = series.map(({ name, values }) => ({ name, value: values.findLast((value) => value !== null) ?? null }))
    .map(({ name, value }) => ({ name, text: value === null ? "–" : show(value) }));
  const minutes = Array.from({ length: Math.floor((last * seconds) / 60) + 1 }, (_, ago) => ago);
  return [
    h("ul", { class: "legend" }, latest.map(({ name, text }, i) => h("li", { class: `series-${i}` }, `${name} `, h("strong", {}, text)))),
    svg("svg", { class: "chart", viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": latest.map(({ name, text }) => `${name}: ${text}`).join(", ") },
      [0, ceiling / 2, ceiling].map((value) => [
        svg("line", { x1: left, x2: width - right, y1: y(value), y2: y(value) }),
        svg("text", { x: left - 8, y: y(value), dy: 4, "text-anchor": "end" }, show(value)),
      ]),
      minutes.map((ago) => svg("text", { x: x(last - (ago * 60) / seconds), y: height - 4, "text-anchor": ago ? "middle" : "end" }, ago ? `−${ago} min` : "now")),
      series.map((s, i) => svg("path", { class: `series-${i}`, d: path(s) })).reverse()),
  ];
}
