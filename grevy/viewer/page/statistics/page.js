// Distributions over the whole dataset. Bars and cells lead to their samples in the grid.

import { facts, h, put } from "../dom.js";
import { label, number } from "../format.js";
import { link } from "../route.js";
import { coalesced, dataset, json } from "../server.js";
import { bars, card, categoryBars, measureCard, ranges, viewRose } from "./charts.js";
import { findings } from "./findings.js";

const RANGES = "The bar holds the middle 90%, the line all samples; the tick is the median.";

const group = (title, ...cards) => [h("h2", {}, title), h("div.cards", {}, cards)];

function broad(element) {
  element.classList.add("broad");
  return element;
}

function totals(outliers) {
  const total = (value, text, href) =>
    h(href ? "a.total" : "div.total", { href }, h("b", {}, value), h("span", {}, text));
  const { samples, planned, subjects, shards, image_size: size } = dataset;
  return [
    total(number(samples), samples === planned ? "samples" : `of ${number(planned)} samples`, link("grid")),
    total(number(subjects), subjects === 1 ? "subject" : "subjects"),
    total(number(shards), shards === 1 ? "shard" : "shards"),
    total(size.join(" × "), "pixels"),
    total(outliers === null ? "…" : number(outliers), "outliers →", link("grid", { sort: "outliers" })),
  ];
}

function distributions(data) {
  const measures = (...names) => names.map((name) => measureCard(name, data.measures[name]));
  const categories = (...names) =>
    names.map(
      (name) =>
        Object.keys(data.categories[name]).length > 0 &&
        card(label(name), null, categoryBars(name, data.categories[name])),
    );
  const seen = Object.entries(data.keypoint_visibility).map(([name, share]) => ({
    name,
    share,
    text: `${number(100 * share)}%`,
  }));
  const rose = card(
    "Camera positions",
    "From above. Inner rings are higher.",
    viewRose(data.views, data.measures.azimuth.edges),
  );
  rose.classList.add("tall");
  const stack = (...cards) => h("div.stack", {}, cards);
  const scores = Object.keys(dataset.predictions?.means ?? {});
  return [
    scores.length > 0 && group("Predictions", measures(...scores)),
    group("View and camera", rose, measures("azimuth", "elevation", "focal", "size", "distance", "keypoints")),
    group("What hides the subject", measures("animals", "occlusion", "truncation")),
    group("Light", measures("sun_elevation", "sun_side", "sun", "sky")),
    group(
      "Pose",
      categories("activity"),
      stack(categories("pose_source"), measures("bend")),
      broad(card("Keypoint visibility", "The share of samples in which each is seen.", bars(seen))),
      h("div.whole", {}, card("Joint angles", RANGES, ranges(data.joint_angles, 0, "°"))),
    ),
    group(
      "Shape",
      stack(categories("kind", "split")),
      measures("shape"),
      broad(card("Betas", RANGES, ranges(data.betas, 1))),
    ),
  ];
}

function settings() {
  if (!dataset.settings) return null;
  const plain = (value) =>
    String(typeof value === "number" && value % 1 ? Number(value.toPrecision(6)) : (value ?? "–"));
  const text = (value) => (Array.isArray(value) ? value.map(plain).join(", ") || "–" : plain(value));
  const entries = [
    ...Object.entries(dataset.settings),
    ["grevy_version", dataset.grevy_version],
    ...Object.entries(dataset.sources).map(([name, value]) => [`${name} source`, value]),
  ];
  const lines = entries.map(([name, value]) => facts([[name, text(value)]]));
  return [h("h2", {}, "Settings"), h("section.card.settings", {}, lines)];
}

export function statisticsPage() {
  const [top, rest, check] = [h("div.totals"), h("div"), findings()];
  const element = h("div.statistics-page", {}, h("div.sheet", {}, top, check.element, rest));

  const refresh = coalesced(async () => {
    const data = await json("statistics").catch(() => null);
    if (!data) return;
    put(top, totals(data.outliers));
    put(rest, dataset.samples > 0 && distributions(data), settings());
  });

  return {
    element,
    refresh,
    update() {
      refresh();
      check.follow();
    },
  };
}
