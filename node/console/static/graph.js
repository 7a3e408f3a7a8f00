// A job's operators, drawn from its sources on the left to its sinks on the right.

import { h, svg } from "./dom.js";
import { compact, count, moment } from "./format.js";
import { href } from "./widgets.js";

/**
 * @typedef {object} Operator
 * @property {string} kind
 * @property {string} detail
 * @property {number[]} inputs Each comes before it.
 * @property {string} [rows]
 * @property {number} rowsPerSecond
 * @property {number} backpressure
 * @property {string} [lag]
 * @property {string} [watermarkMicros]
 */

const [boxWidth, boxHeight, gapX, gapY, margin] = [176, 124, 36, 20, 2];
// A graph up to this wide is shrunk to fit, and a wider one is scrolled.
const fittedMax = 1500;

/**
 * Puts each operator just before the first that it feeds, and as level as it can with its inputs.
 * @param {Operator[]} operators
 */
function layOut(operators) {
  const depths = operators.map(() => 0);
  for (let i = operators.length - 1; i >= 0; i--) {
    operators[i].inputs.forEach((input) => (depths[input] = Math.max(depths[input], depths[i] + 1)));
  }
  const deepest = Math.max(...depths);
  /** @type {{column: number, row: number}[]} */
  const places = [];
  let sources = 0;
  operators.forEach(({ inputs }, i) => {
    const column = deepest - depths[i];
    let row = inputs.length ? Math.min(...inputs.map((input) => places[input].row)) : sources;
    // An edge that passes over columns needs its row clear in them too.
    const from = inputs.length ? Math.min(...inputs.map((input) => places[input].column)) + 1 : column;
    while (places.some((other, j) => other.row === row && other.column <= column && other.column >= from && !inputs.includes(j))) row++;
    sources = Math.max(sources, row + 1);
    places.push({ column, row });
  });
  return places.map(({ column, row }) => ({ x: margin + column * (boxWidth + gapX), y: margin + row * (boxHeight + gapY) }));
}

/**
 * @param {Operator[]} operators
 * @param {boolean} running
 */
export function drawGraph(operators, running) {
  const places = layOut(operators);
  const width = Math.max(...places.map(({ x }) => x)) + boxWidth + margin;
  const height = Math.max(...places.map(({ y }) => y)) + boxHeight + margin;
  const edges = operators.flatMap(({ inputs }, i) => inputs.map((input) => {
    const [x1, y1, x2, y2] = [places[input].x + boxWidth, places[input].y + boxHeight / 2, places[i].x, places[i].y + boxHeight / 2];
    const bend = y2 > y1 ? `C${x1 + gapX / 2} ${y1} ${x1 + gapX / 4} ${y2} ${x1 + gapX - 6} ${y2}` : `H${x2 - gapX}C${x2 - gapX / 2} ${y1} ${x2 - gapX * 0.75} ${y2} ${x2 - 6} ${y2}`;
    return svg("path", { class: "edge", d: `M${x1} ${y1}${bend}H${x2 - 2}m-6 -5l6 5l-6 5` });
  }));
  const boxes = operators.map((operator, i) => svg("foreignObject", { ...places[i], width: boxWidth, height: boxHeight }, box(operator, running)));
  return h("div", { class: "scroll plain", tabindex: 0 },
    svg("svg", { class: `graph ${width <= fittedMax ? "fitted" : ""}`, width, height, viewBox: `0 0 ${width} ${height}`, role: "group", "aria-label": "The job's operators" }, edges, boxes));
}

/**
 * @param {Operator} o
 * @param {boolean} running
 */
function box(o, running) {
  const isEnd = o.kind === "read" || o.kind === "write";
  const waits = running && (o.kind === "read" || o.kind === "group");
  const pressure = o.backpressure > 0.5 ? "bad" : o.backpressure > 0.1 ? "warn" : "";
  const line = (/** @type {string} */ name, /** @type {string} */ value) => h("p", {}, h("span", {}, name), h("span", {}, value));
  return h("div", { class: `operator ${isEnd ? "end" : ""} ${waits ? pressure : ""}` },
    h("strong", {}, o.kind),
    h("div", { class: "detail", title: o.detail }, isEnd ? h("a", { href: href("datasets", o.detail.replace(/^\w+ /, "")) }, o.detail) : o.detail),
    running && o.rows !== undefined && line("Rows/s", compact(Math.round(o.rowsPerSecond))),
    waits && line("Backpressure", `${Math.round(o.backpressure * 100)}%`),
    o.lag !== undefined && line("Lag", count(o.lag)),
    o.watermarkMicros !== undefined && line("Watermark", watermark(Number(o.watermarkMicros) / 1000)));
}

/** @param {number} millis */
function watermark(millis) {
  if (Math.abs(millis) > Date.UTC(9999)) return millis > 0 ? "the end" : "the start";
  const [day, time] = moment(millis).split(" ");
  return moment(Date.now()).startsWith(day) ? time.slice(0, 8) : day;
}
