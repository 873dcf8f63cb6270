// The samples of a selection, fetched a page at a time, as tiles.

import { h, put } from "../dom.js";
import { label, measure, number } from "../format.js";
import { link } from "../route.js";
import { coalesced, dataset, json, pictureUrl, samplePath } from "../server.js";

const KEPT_PAGES = 20;

/** `arrived(total)` is called when there is more to show, and `failed(message)` when there is not. */
export function tiles(arrived, failed) {
  let [selection, labels, generation] = [new URLSearchParams(), false, 0];
  const pages = new Map();
  const wanted = new Set();
  const live = new Map();

  const load = coalesced(async () => {
    // Only what the latest frame lacks, so that a fast scroll queues nothing.
    const [number] = wanted;
    const asked = { generation, selection };
    wanted.clear();
    if (number === undefined) return;
    try {
      const page = await json(`page/${number}?${selection}`);
      if (asked.selection !== selection) return;
      pages.delete(number);
      pages.set(number, { ...page, generation: asked.generation });
      if (pages.size > KEPT_PAGES) pages.delete(pages.keys().next().value);
      wanted.clear();
      arrived(page.total);
    } catch (error) {
      if (asked.selection === selection) failed(error.message);
    }
  });

  function want(number) {
    if (wanted.has(number)) return;
    wanted.add(number);
    load();
  }

  function kept(name, make) {
    if (!live.has(name)) live.set(name, Object.assign(make(), { keptAs: name }));
    return live.get(name);
  }

  function make(key) {
    const image = h("img", {
      src: pictureUrl(`${samplePath(key)}/thumbnail`, labels ? "&labels=on" : ""),
      alt: `Subject ${key[0]}, sample ${key[1]}`,
      onload: () => tile.classList.add("loaded"),
      onerror: () => tile.classList.add("broken"),
    });
    const tile = h("a.tile", { "data-key": key.join("/") }, image, h("p.reason"), h("div.caption"));
    return tile;
  }

  function caption(tile, row) {
    const order = (selection.get("sort") ?? "").replace(/^-/, "");
    const value = order in dataset.measures ? measure(order, row.measures[order]) : row.words[order];
    const words = [row.words.activity, order !== "activity" && order !== "subject" && value].filter(Boolean);
    const { pck05, iou } = row.measures;
    const said = dataset.predictions ? [`PCK ${number(pck05)}%`, `IoU ${number(iou, 2)}`] : words;
    put(tile.lastChild, h("b", {}, row.key.join(" / ")), h("span", {}, said.join(" · ")));
    const sortedBy = dataset.predictions && value && `${label(order)} ${value}`;
    put(tile.children[1], row.reasons[0] ?? sortedBy);
    tile.classList.toggle("outlier", row.outlier);
    tile.title = row.reasons.join("\n");
    tile.href = link(samplePath(row.key), selection);
    tile.row = row;
  }

  return {
    at(position) {
      const number = Math.floor(position / dataset.page_rows);
      const page = pages.get(number);
      if (page?.generation !== generation) want(number);
      const row = page?.rows[position % dataset.page_rows];
      if (!row) return kept(`blank ${position}`, () => h("div.tile"));
      const tile = kept(`${row.key} ${labels}`, () => make(row.key));
      if (tile.row !== row) caption(tile, row);
      return tile;
    },
    dropped(tile) {
      live.delete(tile.keptAs);
      tile.querySelector("img")?.removeAttribute("src"); // cancels the request
    },
    select(chosen) {
      selection = chosen;
      pages.clear();
      wanted.clear();
      want(0);
    },
    /** The dataset has changed. What is on screen stays until its successor arrives. */
    refresh() {
      generation++;
      want([...pages.keys()].at(-1) ?? 0);
    },
    setLabels(on) {
      labels = on;
    },
  };
}
