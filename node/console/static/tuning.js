// The controls that a new stream and an existing dataset share.

import { h } from "./dom.js";
import { bytes, counted } from "./format.js";
import { toggle } from "./widgets.js";

/** @import {Overview} from "./api.js" */

/**
 * Each step is one partition at first, and then more, so that both ends are within reach.
 * @param {Overview} limits
 * @param {number} least
 */
export function throughputSlider({ partitionBytesPerSecond, partitionsMax }, least) {
  const steps = [least];
  for (let n = least; n < partitionsMax; steps.push(n)) {
    const stride = Math.max(1, 2 ** Math.floor(Math.log2(n)) / 8);
    n = Math.min((Math.floor(n / stride) + 1) * stride, partitionsMax);
  }
  const input = h("input", { type: "range", name: "throughput", min: 0, max: steps.length - 1, value: 0 });
  const shown = h("output", { id: "partitions" });
  const partitions = () => steps[input.valueAsNumber];
  const show = () => {
    shown.value = input.ariaValueText = `${bytes(partitions() * partitionBytesPerSecond)}/s: ${counted(partitions(), "partition")}`;
  };
  input.addEventListener("input", show);
  show();
  return {
    input,
    throughput: () => `${(partitions() * partitionBytesPerSecond) / 1e6}MB/s`,
    element: h("label", { class: "field" }, h("span", {}, "Throughput"), h("div", { class: "slider" }, input, shown),
      h("small", {}, `A partition is planned for ${bytes(partitionBytesPerSecond)}/s. Their number can be raised later only on a stream without a key, and never lowered.`)),
  };
}

/** @param {Record<string, string>} present */
export function switches(present) {
  const fast = toggle("type", "High throughput", "Writers wait briefly and send larger batches: more volume, at more latency.", present.type === "high-throughput");
  const packed = toggle("compression", "Compression", "Batches are compressed with zstd as they are produced: less disk and network, more CPU.", present.compression === "zstd");
  return {
    elements: [fast.element, packed.element],
    options: () => ({ type: fast.input.checked ? "high-throughput" : "low-latency", compression: packed.input.checked ? "zstd" : "none" }),
  };
}
