// The sidebar. Each filter shows how many samples it would leave, given the others.

import { h, put } from "../dom.js";
import { isScore, label, number } from "../format.js";
import { histogram } from "../histogram.js";
import { rangeOf } from "../route.js";
import { dataset } from "../server.js";

const MAIN = "subject activity pose_source azimuth animals occlusion truncation size focal keypoints".split(" ");
const SCORES = ["pck05", "iou", "vertex_mm"];
const MOST_CHIPS = 30;

function toggled(selection, name, word) {
  const words = selection.getAll(name);
  return words.includes(word) ? words.filter((other) => other !== word) : [...words, word];
}

function chips(name, entries, selection, set) {
  const chosen = selection.getAll(name);
  if (entries.length > MOST_CHIPS) {
    return h("input", {
      id: `filter-${name}`,
      value: chosen.join(", "),
      placeholder: `${entries[0][0]} to ${entries.at(-1)[0]}, such as ${entries[1][0]}, ${entries[4][0]}`,
      "aria-label": label(name),
      onchange: (event) => set(name, event.target.value.split(/[\s,]+/).filter(Boolean)),
    });
  }
  const chip = ([word, count]) =>
    h(
      "button.chip",
      {
        id: `filter-${name}-${word}`,
        title: `${number(count)} samples`,
        "data-count": count,
        "aria-pressed": chosen.includes(word),
        onclick: () => set(name, toggled(selection, name, word)),
      },
      word,
      name !== "subject" && h("small", {}, number(count)),
    );
  return h("div.chips", {}, entries.map(chip));
}

function ranged(name, counts, selection, set) {
  const range = rangeOf(selection, name);
  const ends = [0, 1].map((end) =>
    h("input", {
      id: `filter-${name}-${end ? "high" : "low"}`,
      type: "number",
      step: "any",
      value: Number.isFinite(range?.[end]) && range[end],
      placeholder: counts.edges.at(-end),
      "aria-label": `${label(name)}, ${end ? "at most" : "at least"}`,
      onchange: () => set(name, ends[0].value || ends[1].value ? [`${ends[0].value}..${ends[1].value}`] : []),
    }),
  );
  const plot = histogram(name, counts, range, (text) => set(name, text === selection.get(name) ? [] : [text]));
  const middle = name === "azimuth" ? "0° is head-on" : dataset.measures[name].unit.trim();
  return [plot, h("div.ends", {}, ends[0], h("span", {}, middle), ends[1])];
}

/** `set(name, values)` changes one filter. */
export function filters(set) {
  const [main, rest] = [h("div"), h("div")];
  const element = h("aside.filters", {}, main, h("details.more", {}, h("summary", {}, "More filters"), rest));

  function show(facets, selection) {
    const focused = element.contains(document.activeElement) ? document.activeElement : null;
    const typing = focused?.matches("input") && focused.value !== focused.defaultValue && !focused.committed;
    if (typing || element.querySelector(".dragging")) return;
    const section = (name) =>
      h(
        "section",
        { "data-filter": name },
        h(
          "h2",
          { title: dataset.measures[name]?.description },
          label(name),
          selection.has(name) && h("button.link", { onclick: () => set(name, []) }, "Reset"),
        ),
        name in dataset.measures
          ? ranged(name, facets.measures[name], selection, set)
          : chips(name, facets.categories[name], selection, set),
      );
    const names = [...Object.keys(dataset.categories), ...Object.keys(dataset.measures)];
    const outliers = h(
      "button.chip.wide",
      {
        id: "filter-outliers",
        "aria-pressed": selection.has("outliers"),
        onclick: () => set("outliers", toggled(selection, "outliers", "only")),
      },
      "Outliers only",
      h("small", {}, facets.outliers === null ? "…" : number(facets.outliers)),
    );
    const first = [...SCORES.filter(isScore), ...MAIN];
    put(main, h("section", {}, outliers), first.map(section));
    put(rest, names.filter((name) => !first.includes(name) && facets.categories[name]?.length !== 0).map(section));
    if (focused?.id) document.getElementById(focused.id)?.focus({ preventScroll: true });
  }

  element.addEventListener("input", (event) => (event.target.committed = false));
  element.addEventListener("change", (event) => (event.target.committed = true));
  return { element, show };
}
