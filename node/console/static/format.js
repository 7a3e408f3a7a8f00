const whole = new Intl.NumberFormat("en");
const short = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const few = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });

/** @param {number | string} n */
export const count = (n) => whole.format(typeof n === "string" ? BigInt(n) : n);

/** @param {number} n */
export const compact = (n) => short.format(n);

/**
 * @param {number} n
 * @param {string} noun
 */
export const counted = (n, noun) => `${count(n)} ${noun}${n === 1 ? "" : "s"}`;

/** @param {number} n */
export function bytes(n) {
  const power = Math.min(Math.max(Math.floor(Math.log10(n / 0.9995) / 3), 0), 4);
  return `${few.format(n / 1000 ** power)} ${["B", "kB", "MB", "GB", "TB"][power]}`;
}

/** @param {number} n */
export const millis = (n) => (n >= 1000 ? `${few.format(n / 1000)} s` : `${few.format(n)} ms`);

/**
 * In UTC, as all times in Tarn are.
 * @param {number | string} time Milliseconds, or text.
 */
export const moment = (time) => new Date(time).toISOString().replace("T", " ").replace("Z", "");

/** @param {string} text */
export const sentence = (text) => text.charAt(0).toUpperCase() + text.slice(1);
