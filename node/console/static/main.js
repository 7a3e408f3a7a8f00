// The frame around the pages, and which of them an address means.

import { get, hasToken, Refusal, setToken } from "./api.js";
import { clusterPage } from "./cluster.js";
import { datasetPage } from "./dataset.js";
import { datasetsPage } from "./datasets.js";
import { definePage } from "./define.js";
import { h } from "./dom.js";
import { jobPage, jobsPage } from "./jobs.js";
import { signInPage } from "./signin.js";
import { sqlPage } from "./sql.js";
import { failure, heading, hint, href } from "./widgets.js";

/** @import {Child} from "./dom.js" */
/** @import {Overview} from "./api.js" */

const sections = { cluster: "Cluster", datasets: "Datasets", jobs: "Jobs", sql: "SQL" };
const themeKey = "tarn-theme";

const main = h("main", { tabindex: -1 });
const links = Object.entries(sections).map(([section, title]) => h("a", { href: href(section) }, title));
const account = h("div", { class: "account" });
const themeButton = h("button", { class: "quiet", id: "theme", onclick: switchTheme });

/** @type {Overview | null} */
let overview = null;
let page = new AbortController();

const isDark = () => (localStorage.getItem(themeKey) ?? (matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light")) === "dark";

function applyTheme() {
  document.documentElement.dataset.theme = isDark() ? "dark" : "light";
  themeButton.textContent = isDark() ? "Light theme" : "Dark theme";
}

function switchTheme() {
  localStorage.setItem(themeKey, isDark() ? "light" : "dark");
  applyTheme();
}

/**
 * @param {string[]} path
 * @param {Overview} overview
 * @param {AbortSignal} signal
 * @returns {Promise<Child> | Child}
 */
function pageAt([section, name, tab], overview, signal) {
  switch (section) {
    case "cluster":
      return clusterPage(signal);
    case "datasets":
      return name ? datasetPage(name, tab, overview, signal) : datasetsPage(signal);
    case "define":
      return definePage(signal);
    case "jobs":
      return name ? jobPage(name, signal) : jobsPage(signal);
    case "sql":
      return sqlPage(overview, signal);
  }
  return [heading("No such page"), hint("Choose one from the menu.")];
}

let shownPath = "";

async function navigate() {
  if (!overview) return;
  page.abort();
  const { signal } = (page = new AbortController());
  const [section = "cluster", ...rest] = location.hash.split("/").slice(1).filter(Boolean);
  /** @type {Child} */
  let content;
  try {
    content = await pageAt([section, ...rest.map(decodeURIComponent)], overview, signal);
  } catch (error) {
    content = [heading("This page cannot be shown"), failure(error)];
  }
  if (signal.aborted) return;
  links.forEach((link) => (link.ariaCurrent = link.hash === href(section === "define" ? "datasets" : section) ? "page" : null));
  main.replaceChildren(h("div", { class: "stack" }, content));
  document.title = `${main.querySelector("h1")?.textContent} · Tarn`;
  // From one tab of a page to the next, the keyboard stays among the tabs.
  const path = `${section}/${rest[0]}`;
  const focus = main.querySelector("[data-focus]") ?? main.querySelector(path === shownPath ? ".tabs [aria-current], h1" : "h1");
  if (focus instanceof HTMLElement) focus.focus();
  shownPath = path;
}

/** @param {string} [why] */
function showSignIn(why) {
  overview = null;
  page.abort();
  setToken(null);
  document.title = "Sign in · Tarn";
  document.body.replaceChildren(signInPage(start, why));
  document.querySelector("input")?.focus();
}

function signOut() {
  sessionStorage.clear();
  location.reload();
}

async function start() {
  const shown = /** @type {Overview} */ (await get("overview"));
  overview = shown;
  account.replaceChildren(
    shown.user ? h("p", {}, "Signed in as ", h("strong", { id: "user" }, shown.user)) : h("p", {}, "Open cluster"),
    h("p", { class: "hint" }, shown.address, h("br"), `Tarn ${shown.version}`),
    h("div", { class: "row" }, themeButton, shown.user && h("button", { class: "quiet", id: "sign-out", onclick: signOut }, "Sign out")));
  document.body.replaceChildren(
    h("button", { class: "skip", onclick: () => main.focus() }, "Skip to the page"),
    h("aside", {},
      h("a", { class: "brand", href: href("cluster") }, h("img", { src: "console/icon.svg", alt: "" }), "Tarn"),
      h("nav", { "aria-label": "Sections" }, links), account),
    main);
  await navigate();
}

function open() {
  const hadToken = hasToken();
  start().catch((error) => {
    if (error instanceof Refusal && error.status === 401) return showSignIn(hadToken ? error.message : undefined);
    document.body.replaceChildren(h("main", { class: "alone" }, h("div", { class: "card" }, failure(error), hint("Trying again…"))));
    setTimeout(open, 2000);
  });
}

addEventListener("hashchange", navigate);
addEventListener("signedout", () => overview && showSignIn("Your token is no longer valid."));
applyTheme();
open();
