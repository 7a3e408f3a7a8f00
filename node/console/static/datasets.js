import { get } from "./api.js";
import { h } from "./dom.js";
import { count } from "./format.js";
import { badge, heading, href, live, numeric, table } from "./widgets.js";

/** @import {Overview} from "./api.js" */

/** @param {AbortSignal} signal */
export function datasetsPage(signal) {
  const filter = h("input", { type: "search", placeholder: "Filter by name", "aria-label": "Filter by name", oninput: () => list.refresh() });
  const define = h("a", { class: "button primary", href: href("define"), hidden: true }, "Define a stream");
  const list = live(signal, 5000, async () => {
    /** @type {Overview} */
    const { datasets, user, writableDatabases } = await get("overview", signal);
    define.hidden = writableDatabases.length === 0;
    const rows = datasets.filter((d) => d.name.toLowerCase().includes(filter.value.trim().toLowerCase())).map((d) => [
      h("a", { href: href("datasets", d.name) }, d.name), badge(d.kind), count(d.columns), count(d.shards), d.key.join(", ") || "–", d.type, d.compression,
      ...(user ? [d.role] : []),
    ]);
    const none = user ? "There are no streams or tables that you may read." : "There are no streams or tables yet.";
    return h("div", { class: "card" },
      table(["Name", "Kind", numeric("Columns"), numeric("Shards"), "Key", "Type", "Compression", ...(user ? ["Your role"] : [])], rows,
        datasets.length ? "None has that in its name." : none));
  });
  return [heading("Datasets", h("div", { class: "row end" }, filter, define)), list.element];
}
