/** @import {Result} from "./api.js" */

// What a spreadsheet takes for the start of a formula, also in full width, and after blanks that it trims.
const formula = /^[\s\p{Cc}\p{Cf}]*[=+\-@＝＋－＠]|^[\t\r\n]/u;
const number = /^-?\d+(\.\d+)?(e[+-]?\d+)?$/i;

/**
 * All text is quoted, so that no other separator can start a cell inside it.
 * @param {string | null} text
 * @param {boolean} numeric
 */
function cell(text, numeric) {
  if (text === null || (numeric && number.test(text))) return text ?? "";
  return `"${formula.test(text) ? "'" : ""}${text.replaceAll('"', '""')}"`;
}

/**
 * For a spreadsheet, and so not exact: text that could run as a formula gets an apostrophe before it.
 * @param {Result} result
 */
export function toCSV({ columns, rows }) {
  const lines = [columns.map(({ name }) => cell(name, false)), ...rows.map((cells) => cells.map((text, i) => cell(text, columns[i].numeric)))];
  return lines.map((cells) => cells.join(",") + "\r\n").join("");
}

/** @param {Result} result */
export function download(result) {
  // Without the mark, Excel would not take it for UTF-8.
  const url = URL.createObjectURL(new Blob(["\uFEFF", toCSV(result)], { type: "text/csv" }));
  Object.assign(document.createElement("a"), { href: url, download: "result.csv" }).click();
  setTimeout(() => URL.revokeObjectURL(url), 60_000);
}
