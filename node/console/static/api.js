// The node's routes, and the shapes of their answers.

/** @typedef {{name: string, type: string, numeric: boolean}} Column */
/** @typedef {(string | null)[]} Cells */
/** @typedef {{columns: Column[], rows: Cells[], notices: string[], truncated: boolean}} Result */
/** @typedef {{name: string, kind: string, columns: number, shards: number, key: string[], type: string, compression: string, role: string}} Listed */
/**
 * @typedef {object} Overview
 * @property {string} user Empty on an open cluster.
 * @property {string} version
 * @property {string} address
 * @property {number} partitionBytesPerSecond
 * @property {number} partitionsMax
 * @property {string[]} writableDatabases
 * @property {Listed[]} datasets
 */

// For this tab only, and never in a cookie, so that no other site's request can carry it.
const tokenKey = "tarn-token";

/** @param {string | null} token */
export function setToken(token) {
  if (token === null) sessionStorage.removeItem(tokenKey);
  else sessionStorage.setItem(tokenKey, token);
}

export const hasToken = () => sessionStorage.getItem(tokenKey) !== null;

export class Refusal extends Error {
  /**
   * @param {string} message
   * @param {number} status
   */
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

/**
 * @param {string} path
 * @param {RequestInit & {headers?: Record<string, string>}} init
 * @returns {Promise<{body: any, notices: string | null}>}
 */
export async function request(path, init) {
  const headers = { ...init.headers, ...(hasToken() && { Authorization: `Bearer ${sessionStorage.getItem(tokenKey)}` }) };
  const response = await fetch(path, { ...init, headers }).catch((error) => {
    throw init.signal?.aborted ? error : new Error("The node does not answer.");
  });
  const body = await response.json().catch(() => null);
  if (response.status === 401) dispatchEvent(new Event("signedout"));
  if (!response.ok || body === null) throw new Refusal(body?.error?.message ?? `The answer was cut off, with status ${response.status}.`, response.status);
  return { body, notices: response.headers.get("Tarn-Notice") };
}

/**
 * @param {string} path
 * @param {AbortSignal} [signal]
 */
export const get = async (path, signal) => (await request(`console/api/${path}`, { signal })).body;

/**
 * @param {string} sql
 * @param {AbortSignal} [signal]
 * @returns {Promise<{results: Result[], error?: {message: string, outcome_unknown?: boolean}}>}
 */
export const script = async (sql, signal) => (await request("console/api/sql", { method: "POST", body: sql, signal })).body;

/**
 * Runs one statement, and throws its error.
 * @param {string} sql
 * @param {AbortSignal} [signal]
 */
export async function statement(sql, signal) {
  const { results, error } = await script(sql, signal);
  if (error) throw new Error(error.message.split("\n")[0].replace(/^line \d+, column \d+: /, ""));
  return results[0];
}

/**
 * @param {Result} result
 * @returns {Record<string, string | null>[]}
 */
export const records = (result) => result.rows.map((cells) => Object.fromEntries(result.columns.map((column, i) => [column.name, cells[i]])));

/** @param {string} name */
export const quoteName = (name) => "`" + name.replaceAll("`", "``") + "`";

/** @param {string} text */
export const quoteString = (text) => "'" + text.replace(/['\\]/g, "\\$&") + "'";

/** @param {Record<string, string>} options */
export const optionList = (options) =>
  Object.entries(options)
    .map(([name, value]) => `${quoteString(name)} = ${quoteString(value)}`)
    .join(", ");
