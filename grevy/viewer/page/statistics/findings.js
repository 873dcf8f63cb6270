// The card with `verify`'s findings. The check starts when the card is first seen, and goes on in the background.

import { h, put } from "../dom.js";
import { counted, number } from "../format.js";
import { link } from "../route.js";
import { coalesced, dataset, json, samplePath } from "../server.js";

function verdict({ stage, done, total, count }) {
  const problems = counted(count, "problem");
  if (stage !== "done")
    return `Checking: ${number(done)} of ${number(total || dataset.written)} samples, ${problems} so far`;
  if (count) return `${problems} found`;
  if (dataset.scope === "shard alone")
    return "The checksum matches. Checking the labels needs the rest of the dataset.";
  return `Sound: every checksum matches, and the labels of all ${counted(done, "sample")} agree`;
}

export function findings() {
  const [line, list, meter] = [h("p.verdict"), h("ul"), h("progress")];
  const start = () => json("verification", { method: "POST" }).then(follow, () => {});
  const again = h("button", { onclick: start, hidden: true }, "Check again");
  const element = h("section.card.findings", {}, h("div.lead", {}, h("h3", {}, "Verify"), line, again), meter, list);
  let [timer, listed] = [0, -1];

  function show(state) {
    element.dataset.state = state.count ? "bad" : state.stage === "done" ? "good" : "busy";
    put(line, verdict(state));
    Object.assign(meter, { max: state.total || 1, value: state.done, hidden: state.stage === "done" });
    again.hidden = state.stage !== "done";
    if (listed === state.count) return;
    listed = state.count;
    const item = ({ text, sample }) =>
      h("li", {}, text.replace(`${dataset.path}/`, ""), sample && h("a", { href: link(samplePath(sample)) }, "Open"));
    const more = state.count - state.findings.length;
    put(list, state.findings.map(item), more > 0 && h("li", {}, `… and ${number(more)} more.`));
  }

  const follow = coalesced(async () => {
    clearTimeout(timer);
    const state = await json("verification").catch(() => null);
    if (state?.stage === "idle") return start();
    if (state) show(state);
    if (state?.stage !== "done" && element.isConnected) timer = setTimeout(follow, 500);
  });

  return { element, follow };
}
