import { quoteName, records, statement } from "./api.js";
import { h } from "./dom.js";
import { badge, card, field, form, hint, live, message, report, select, table } from "./widgets.js";

/** @import {Overview} from "./api.js" */
/** @import {Dataset} from "./dataset.js" */

/**
 * @param {Dataset} d
 * @param {AbortSignal} signal
 * @param {Overview} overview
 */
export function permissionsTab(d, signal, overview) {
  const on = `ON ${d.kind.toUpperCase()} ${d.quotedMain}`;
  const outcome = h("div", { class: "outcome" });
  /**
   * @param {string} sql
   * @param {string} done
   */
  const change = async (sql, done) => {
    const { notices } = await statement(sql);
    await grants.refresh();
    return [done, ...notices];
  };
  const grants = live(signal, 5000, async () => {
    const rows = records(await statement(`SHOW GRANTS ${on}`, signal)).map(({ user, is_group: isGroup, role, scope, name }) => {
      // It asks, since a second click can land on the row that has taken this one's place.
      const revoke = () => confirm(`Revoke ${role} from ${user}?`) &&
        report(outcome, () => change(`REVOKE ${role} ${on} FROM ${quoteName(user ?? "")}`, `Revoked ${role} from ${user}.`));
      return [
        h("div", { class: "row" }, user, isGroup === "true" && badge("group")), role, scope === d.kind ? `this ${scope}` : name ? `database ${name}` : "the cluster",
        d.grants && scope === d.kind && h("button", { class: "quiet", onclick: revoke, "aria-label": `Revoke ${role} from ${user}` }, "Revoke"),
      ];
    });
    return table(["User or group", "Role", "Granted on", ""], rows, "Nobody has been granted a role on it.");
  });
  const holder = h("input", { name: "holder", required: true, spellcheck: "false" });
  const role = select("role", ["viewer", "editor", "owner"]);
  const grant = () => change(`GRANT ${role.value} ${on} TO ${quoteName(holder.value.trim())}`, `Granted ${role.value} to ${holder.value.trim()}.`);
  return [
    !overview.user && message("info", "The cluster is open, so anyone may do everything. Grants take effect once it is restarted with ", h("code", {}, "--secure"), "."),
    card("Who has access", grants.element, outcome, !d.grants && hint("Only an owner sees the grants of others.")),
    d.grants && card("Grant a role",
      form(grant, h("div", { class: "fields" }, field("User or group", holder), field("Role", role)), h("div", { class: "row" }, h("button", { class: "primary", id: "grant" }, "Grant"))),
      hint("A viewer reads, an editor also writes, and an owner also alters, drops and grants. A role covers all branches and versions.")),
  ];
}
