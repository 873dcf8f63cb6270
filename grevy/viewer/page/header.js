// The bar at the top, and the notices under it.

import { h, put } from "./dom.js";
import { counted, number } from "./format.js";
import { link, route } from "./route.js";
import { dataset } from "./server.js";

const byId = (id) => document.getElementById(id);
let noticed = "";

function state() {
  const { offline, read, samples, written, planned, scope } = dataset;
  if (offline) return ["bad", "Server stopped"];
  if (read < samples) return ["busy", `Indexing ${Math.floor((100 * read) / samples)}%`];
  if (written < planned) return ["busy", `${number(written)} of ${number(planned)} written`];
  return ["", counted(samples, "sample") + (scope === "dataset" ? "" : " in one shard")];
}

function showNotices() {
  const { problems = [], note } = dataset;
  const now = JSON.stringify([problems, note]);
  if (now === noticed) return;
  noticed = now;
  const names = problems.map((text) => text.replace(`${dataset.path}/`, ""));
  put(
    byId("notices"),
    note && h("p.notice", {}, note),
    problems.length > 0 &&
      h(
        "details.notice.bad",
        { open: problems.length <= 2 },
        h("summary", {}, `${counted(problems.length, "file")} cannot be read. The rest is shown.`),
        h("ul", {}, ...names.map((text) => h("li", {}, text))),
      ),
  );
}

export function showHeader() {
  const { page, selection } = route();
  if (dataset.name) {
    document.title = `${dataset.name} · Grevy`;
    if (byId("name").textContent !== dataset.name) byId("name").textContent = dataset.name;
    byId("name").title = dataset.path;
  }
  const [kind, text] = state();
  byId("state").className = kind;
  if (byId("state").textContent !== text) byId("state").textContent = text;
  byId("to-grid").href = link("grid", selection);
  byId("to-statistics").href = link("statistics", selection);
  byId("to-grid").ariaCurrent = page === "statistics" ? null : "page";
  byId("to-statistics").ariaCurrent = page === "statistics" ? "page" : null;
  showNotices();
}
