import { get } from "./api.js";
import { h } from "./dom.js";
import { bytes, count, counted, millis, sentence } from "./format.js";
import { badge, card, heading, hint, href, live, message, numeric, stats, table } from "./widgets.js";

/**
 * @typedef {object} Status
 * @property {boolean} healthy
 * @property {number} nodes
 * @property {number} nodesUp
 * @property {number} survives
 * @property {number} streams
 * @property {number} partitions
 * @property {number} tables
 * @property {number} buckets
 * @property {string} archive
 * @property {string} archiveLagMicros
 * @property {string} archiveLagBytes
 * @property {string[]} problems
 * @property {string[]} warnings
 * @property {string[]} advice
 */
/** @typedef {{id: number, address: string, state: string, zone: string, version: string, replicas: number, leads: number}} Member */
/** @typedef {{name: string, unit: string, shards: {leader: number, replicas: number[]}[]}} Placement */

// Past these, a dataset's shards are only counted, and the other datasets left out.
const shardsDrawnMax = 48;
const datasetsDrawnMax = 200;

/** @param {AbortSignal} signal */
export function clusterPage(signal) {
  const draw = async () => {
    /** @type {{status: Status, nodes: Member[], placement: Placement[]}} */
    const { status, nodes, placement } = await get("cluster", signal);
    return [health(status), figures(status), card("Nodes", nodeTable(nodes)), card("Replicas and leaders", placementTable(placement, nodes))];
  };
  return [heading("Cluster"), live(signal, 3000, draw).element];
}

/** @param {Status} status */
function health(status) {
  const survives = status.survives > 0
    ? `All data survives the loss of ${counted(status.survives, "node")}.`
    : "Some data survives no loss of a node now. Surviving one takes three replicas, all up, and an archive outside the nodes.";
  const notes = Object.entries({ Problem: status.problems, Warning: status.warnings, Advice: status.advice })
    .flatMap(([kind, texts]) => texts.map((text) => h("li", {}, h("strong", {}, `${kind}: `), text)));
  return message(status.healthy ? (status.warnings.length ? "warn" : "good") : "bad",
    h("p", { class: "verdict" }, status.healthy ? "The cluster is healthy." : "The cluster is not healthy."),
    h("p", {}, survives), notes.length > 0 && h("ul", {}, notes));
}

/** @param {Status} status */
function figures(status) {
  const lag = Number(status.archiveLagMicros) / 1000;
  return stats([
    ["Nodes up", `${status.nodesUp} of ${status.nodes}`],
    ["Streams", [count(status.streams), h("small", {}, counted(status.partitions, "partition"))]],
    ["Tables", [count(status.tables), h("small", {}, counted(status.buckets, "bucket"))]],
    ["Waiting for the archive", lag ? [bytes(Number(status.archiveLagBytes)), h("small", { title: status.archive }, `for ${millis(lag)}`)] : "Nothing"],
  ]);
}

/** @param {Member[]} nodes */
const nodeTable = (nodes) =>
  table(["Node", "Address", "State", "Zone", "Version", numeric("Replicas"), numeric("Leads")],
    nodes.map((n) => [n.id, h("code", {}, n.address), badge(n.state), n.zone || "–", n.version, count(n.replicas), count(n.leads)]));

/**
 * @param {Placement[]} placement
 * @param {Member[]} nodes
 */
function placementTable(placement, nodes) {
  const rows = placement.slice(0, datasetsDrawnMax).map((d) => [h("a", { href: href("datasets", d.name) }, d.name), ...nodes.map((node) => shardsOn(d, node))]);
  return [
    table(["Dataset", ...nodes.map((node) => node.address)], rows, "There are no streams or tables yet."),
    placement.length > rows.length && hint(`And ${counted(placement.length - rows.length, "other dataset")}.`),
    rows.length > 0 && hint(h("span", { class: "shard leader" }, "0"), " leads that partition or bucket, ", h("span", { class: "shard" }, "0"), " follows, and ",
      h("span", { class: "shard lost" }, "0"), " is down or has no leader."),
  ];
}

/**
 * @param {Placement} dataset
 * @param {Member} node
 */
function shardsOn({ shards, unit }, node) {
  const held = shards.flatMap((shard, number) => (shard.replicas.includes(node.id) ? [{ ...shard, number }] : []));
  if (shards.length > shardsDrawnMax) return `Leads ${count(held.filter((shard) => shard.leader === node.id).length)} of its ${count(held.length)}`;
  return h("div", { class: "shards" }, held.map(({ leader, number }) => {
    const [look, words] = node.state === "down" || !leader ? ["lost", "is down or has no leader"] : leader === node.id ? ["leader", "leads"] : ["", "follows"];
    const title = sentence(`${unit} ${number} ${words}`);
    return h("span", { class: `shard ${look}`, role: "img", "aria-label": title, title }, number);
  }));
}
