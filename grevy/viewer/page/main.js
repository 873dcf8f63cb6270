// Shows the page that the URL names, and follows the dataset as it changes.

import { h, put } from "./dom.js";
import { gridPage } from "./grid/page.js";
import { showHeader } from "./header.js";
import { route } from "./route.js";
import { dataset, json } from "./server.js";

// A page has an `element`, and may have `update(route)`, `refresh()` for new data, `key(event)` and `leave()`.
const MAKERS = {
  grid: async () => gridPage(),
  sample: async () => (await import("./sample/page.js")).samplePage(),
  statistics: async () => (await import("./statistics/page.js")).statisticsPage(),
};
const main = document.querySelector("main");
const pages = {};
let current = null;

async function show() {
  const asked = location.hash;
  const name = Object.hasOwn(MAKERS, route().page) ? route().page : "grid";
  showHeader();
  let page;
  try {
    page = await (pages[name] ??= MAKERS[name]());
  } catch {
    page = { element: h("p.empty", {}, "This page could not be loaded. Start `grevy view` again, and reload.") };
  }
  if (location.hash !== asked) return;
  if (page !== current) {
    current?.leave?.();
    put(main, (current = page).element);
  }
  page.update?.(route());
}

async function follow() {
  const before = { ...dataset };
  const status = await json("status").catch(() => null);
  Object.assign(dataset, status, { offline: !status });
  if (before.run && before.run !== dataset.run) return location.reload();
  showHeader();
  if (!before.run && status) {
    addEventListener("hashchange", show);
    show();
  } else if (status && (before.version !== dataset.version || before.offline)) current?.refresh?.();
  setTimeout(follow, dataset.read < dataset.samples ? 300 : 1000);
}

addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.target.matches("input, select")) return;
  if (current?.key?.(event)) event.preventDefault();
});
follow();
