// The grid of thumbnails, with its filters and its order.

import { h, put } from "../dom.js";
import { counted, label, measure, number } from "../format.js";
import { link, memory, replace } from "../route.js";
import { coalesced, dataset, json } from "../server.js";
import { filters } from "./filters.js";
import { scroller } from "./scroller.js";
import { tiles } from "./tiles.js";

const ORDERS = { dataset: "Dataset order", outliers: "Outliers first", shuffled: "Shuffled" };

/** The scores over all predictions, and what the tiles' colours mean. */
function means() {
  const { means, path } = dataset.predictions;
  const mean = (name) => h("span", {}, `${label(name)} `, h("b", {}, measure(name, means[name])));
  const key = [h("span.true", {}, "only true"), h("span.predicted", {}, "only predicted")];
  return h("span.means.roomy", { title: `Means over all of ${path}` }, ["pck05", "pck10", "iou"].map(mean), key);
}

export function gridPage() {
  const orders = { ...(dataset.predictions && { worst: "Worst first" }), ...ORDERS };
  const [usual] = Object.keys(orders);
  let selection = null;
  let [returning, seen] = [false, dataset.version];
  const source = tiles(arrived, (message) => showEmpty(message, true));
  const grid = scroller(source.at, source.dropped);
  const sidebar = filters(set);
  const [count, empty] = [h("span.count"), h("div.empty", { hidden: true })];

  function set(name, values) {
    const changed = new URLSearchParams(selection);
    changed.delete(name);
    for (const value of values) changed.append(name, value);
    replace(link("grid", changed));
  }

  const sortBy = (name, descending) =>
    set("sort", name === usual && !descending ? [] : [(descending ? "-" : "") + name]);
  const names = [...Object.keys(dataset.measures), ...Object.keys(dataset.categories)];
  const order = h(
    "select",
    { "aria-label": "Sort by", onchange: () => sortBy(order.value, false) },
    Object.entries(orders).map(([value, text]) => h("option", { value }, text)),
    h("optgroup", { label: "Sort by" }, ...names.map((value) => h("option", { value }, label(value)))),
  );
  const reverse = h(
    "button",
    { "aria-label": "Reverse", title: "Reverse", onclick: () => sortBy(order.value, reverse.ariaPressed !== "true") },
    "↑↓",
  );
  const labels = h(
    "button",
    { "aria-pressed": false, title: "Outlines and keypoints (L)", onclick: toggleLabels },
    "Labels",
  );
  const size = h("input.roomy", {
    type: "range",
    min: 100,
    max: 360,
    value: innerWidth < 760 ? 170 : 200,
    "aria-label": "Thumbnail size",
    oninput: () => grid.setTileSize(Number(size.value)),
  });
  const clear = h("button.link", { onclick: () => replace(link("grid", onlyOrder())) }, "Clear filters");
  const drawer = h(
    "button.narrow",
    { "aria-pressed": false, onclick: () => (drawer.ariaPressed = element.classList.toggle("filtering")) },
    "Filters",
  );
  const bar = h(
    "div.toolbar",
    {},
    drawer,
    count,
    clear,
    dataset.predictions && means(),
    h("span.gap"),
    h("span.group", {}, order, reverse, labels),
    size,
  );
  const element = h("div.grid-page", {}, sidebar.element, bar, h("div.results", {}, grid.element, empty));
  grid.setTileSize(Number(size.value));
  element.classList.toggle("scored", Boolean(dataset.predictions));
  if (dataset.predictions) toggleLabels();

  const onlyOrder = () => [...selection].filter(([name]) => name === "sort");
  const filtered = () => [...selection].length > onlyOrder().length;

  function toggleLabels() {
    labels.ariaPressed = labels.ariaPressed !== "true";
    source.setLabels(labels.ariaPressed === "true");
    grid.draw();
  }

  function showEmpty(message, failed = false) {
    if (failed && dataset.offline) return;
    put(empty, message);
    empty.hidden = !message;
  }

  function arrived(total) {
    const [all, noun] = dataset.predictions ? [dataset.predictions.count, "prediction"] : [dataset.samples, "sample"];
    const of = filtered() ? ` of ${number(all)} ${noun}s` : ` ${counted(total, noun).split(" ")[1]}`;
    put(count, h("b", {}, number(total)), of);
    const waiting =
      dataset.read < dataset.samples ? "No match so far. Still indexing…" : "No sample passes these filters.";
    const none = dataset.written ? "No shard can be read." : "No samples yet. They appear here as shards are written.";
    showEmpty(total ? "" : dataset.samples ? waiting : none);
    grid.setCount(total);
    if (returning) reveal();
  }

  function reveal() {
    returning = false;
    grid.reveal(memory.selection === String(selection) ? (memory.position ?? undefined) : undefined);
    memory.position = null;
  }

  const loadFacets = coalesced(async () => {
    const asked = selection;
    const facets = await json(`facets?${asked}`).catch(() => null);
    if (facets && asked === selection) sidebar.show(facets, selection);
  });

  function refresh() {
    seen = dataset.version;
    source.refresh();
    loadFacets();
  }

  return {
    element,
    refresh,
    update(route) {
      if (String(route.selection) === String(selection)) {
        reveal();
        if (seen !== dataset.version) refresh();
      } else {
        selection = route.selection;
        returning = memory.position !== null;
        source.select(selection);
        grid.reveal(0);
        loadFacets();
      }
      const sort = selection.get("sort") ?? usual;
      [order.value, reverse.ariaPressed, clear.hidden] = [sort.replace(/^-/, ""), sort.startsWith("-"), !filtered()];
      if (document.activeElement === document.body) grid.element.focus();
    },
    key(event) {
      if (event.key === "l") toggleLabels();
      return event.key === "l";
    },
  };
}
