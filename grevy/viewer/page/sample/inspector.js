// The panel beside the image: the checks, and every stored parameter.

import { facts, h, put } from "../dom.js";
import { isScore, label, measure, number } from "../format.js";
import { dataset } from "../server.js";
import { css, SIDES } from "./colours.js";
import { available } from "./data.js";
import { keypointErrors, missed } from "./prediction.js";

const TABLES = ["keypoints", "keypoints_3d", "pose", "betas"];
const CHECKS = ["Silhouette", "2D keypoints", "3D keypoints", "uv-flow"];

function valueOf(value) {
  if (!Array.isArray(value)) return String(value ?? "–");
  const rows = Array.isArray(value[0]) ? value : [value];
  const digits = rows.flat().every(Number.isInteger) ? 0 : Math.max(...rows.flat().map(Math.abs)) > 100 ? 1 : 3;
  const cells = rows.flat().map((cell) => h("span", {}, number(cell, digits)));
  return h("span.matrix", { style: { "--columns": rows[0].length } }, cells);
}

function table(head, rows) {
  return h("table", {}, h("tr", {}, ...head.map((text) => h("th", {}, text))), rows);
}

const cells = (...values) => values.map((value) => h("td", {}, value));

function keypointTable({ keypoints, keypoints_3d }, mark) {
  const { keypoint_names: names, sides } = dataset.layout;
  const row = ([x, y, seen], k) =>
    h(
      "tr",
      { title: seen ? "seen" : "hidden", onpointerenter: () => mark([x, y]), onpointerleave: () => mark(null) },
      h("td", {}, h(seen ? "i.swatch" : "i.swatch.hollow", { style: { color: css(SIDES[sides[k]]) } }), names[k]),
      cells(number(x, 1), number(y, 1), ...keypoints_3d[k].map((metres) => number(metres, 3))),
    );
  return table(["", "x", "y", "X m", "Y m", "Z m"], keypoints.map(row));
}

function errorTable(record, mark) {
  const { keypoints } = record.animals[0];
  const ranked = keypointErrors(record).map((error, k) => [error, k]);
  ranked.sort(([a], [b]) => (b ?? 1e9) - (a ?? 1e9));
  const row = ([error, k]) =>
    h(
      missed(error) ? "tr.missed" : "tr",
      { onpointerenter: () => mark(keypoints[k]), onpointerleave: () => mark(null) },
      cells(dataset.layout.keypoint_names[k] + (keypoints[k][2] ? "" : " (hidden)")),
      cells(number(error && error * record.prediction.size, 1), number(error, 3)),
    );
  return table(["", "pixels", "of the size"], ranked.map(row));
}

/** A sample's scores, each beside the mean over all predictions. */
function scoreCards({ measures }) {
  const card = ([name, mean]) =>
    h(
      "div.check",
      { title: dataset.measures[name].description },
      h("span", {}, label(name)),
      h("b", {}, measure(name, measures[name])),
      h("span", {}, `mean ${measure(name, mean)}`),
    );
  const cards = Object.entries(dataset.predictions.means).map(card);
  return [h("h2", {}, "Prediction against the labels"), h("div.checks.scores", {}, cards)];
}

function poseTable({ pose }) {
  const row = (vector, j) => {
    const angle = `${number((Math.hypot(...vector) * 180) / Math.PI)}°`;
    return h("tr", {}, cells(dataset.layout.joint_names[j], ...vector.map((value) => number(value, 3)), angle));
  };
  return table(["", "x", "y", "z", "angle"], pose.map(row));
}

function shapeTable({ betas }) {
  const row = (beta, b) => {
    const reach = Math.min(Math.abs(beta) / 3, 1) * 50;
    const bar = h("i", { style: { left: `${beta < 0 ? 50 - reach : 50}%`, width: `${reach}%` } });
    return h("tr", {}, cells(dataset.layout.shape_names[b], h("div.signed", {}, bar), number(beta, 3)));
  };
  return table(["", "", "beta"], betas.map(row));
}

/** Tags for how much of an animal is out of sight, and for who it is unless it is the sample's subject. */
function traits({ subject, activity, occlusion, truncation }, other) {
  const share = (value, text) => value > 0 && `${number(100 * value, value < 0.01 ? 1 : 0)}% ${text}`;
  const words = [other && `subject ${subject}`, other && activity];
  words.push(share(occlusion, "hidden"), share(truncation, "outside the image"));
  return words.map((word) => word && h("span.tag", {}, word));
}

function storedFields(record, animal) {
  const entries = Object.entries({ ...record, ...animal }).filter(([name]) => name in dataset.fields);
  const rows = entries.filter(([name]) => !TABLES.includes(name));
  return facts(rows.map(([name, value]) => [name, valueOf(value), dataset.fields[name]]));
}

function origin(record) {
  const { id, ...background } = record.background;
  const call = `grevy.open_dataset(${JSON.stringify(dataset.path)})[${record.number}]`;
  return [
    facts([
      ["Shard", `${record.file}, row ${record.row}`],
      ...Object.entries(background).map(([name, value]) => [`Background ${name}`, String(value)]),
    ]),
    dataset.scope !== "shard alone" && h("code", {}, call),
  ];
}

/** `mark` is given a keypoint's pixel while the pointer is on its row. `between` goes under the checks. */
export function inspector(mark, between) {
  const [heading, checks, parameters] = [h("section.heading"), h("div.checks"), h("div")];
  const about = "How far the stored labels lie from the mesh, posed again from the stored parameters.";
  const checked = h("section", {}, h("h2", { title: about }, "Labels against the re-posed mesh"), checks);
  const scores = h("section", { hidden: true });
  const element = h("aside.inspector", {}, heading, scores, available("residuals") && checked, between, parameters);
  const opened = new Set(["Summary"]);

  /** Only an open section is built, so that stepping stays quick. */
  function section(title, make) {
    const body = h("div", {}, opened.has(title) && make());
    const ontoggle = ({ target }) => {
      opened[target.open ? "add" : "delete"](title);
      if (target.open && !body.firstChild) put(body, make());
    };
    return h("details", { open: opened.has(title), ontoggle }, h("summary", {}, title), body);
  }

  function showChecks(sample, animal) {
    const check = ({ label, error, limit, unit }) => {
      const [text, good] = [number(error, unit === "pixels" ? 0 : 3), error !== null && error <= limit];
      const title = `The greatest error. Up to ${limit} ${unit} is rounding.`;
      return h(
        good ? "div.check.good" : "div.check.bad",
        { title },
        h("span", {}, label),
        h("b", {}, `${text} ${unit}`),
      );
    };
    const waiting = (label) => h("div.check", {}, h("span", {}, label), h("b", {}, "…"));
    const failure = sample.errors.residuals && h("p.warning", {}, sample.errors.residuals);
    put(checks, failure || (sample.residuals?.[animal].map(check) ?? CHECKS.map(waiting)));
  }

  function show(sample, which, choose) {
    const { record } = sample;
    const animal = record.animals[which];
    const pick = (_, a) => h("button.chip", { "aria-pressed": a === which, onclick: () => choose(a) }, `Animal ${a}`);
    const { subject, ...words } = record.words;
    const tags = Object.entries(words).map(([name, word]) => word && h("span.tag", { title: label(name) }, word));
    put(
      heading,
      h("h2.title", {}, `Subject ${subject} · sample ${record.index}`),
      h("div.chips", {}, tags),
      record.animals.length > 1 && h("div.chips", {}, record.animals.map(pick)),
      h("div.chips", {}, traits(animal, which > 0)),
      record.reasons.map((reason) => h("p.warning", {}, reason)),
    );
    scores.hidden = !record.prediction;
    put(scores, record.prediction && scoreCards(record));
    const measures = Object.entries(record.measures).filter(([name]) => !isScore(name));
    put(
      parameters,
      record.prediction && section("Keypoint errors", () => errorTable(record, mark)),
      section(record.animals.length > 1 ? "Summary of animal 0" : "Summary", () =>
        facts(measures.map(([name, value]) => [label(name), measure(name, value), dataset.measures[name].description])),
      ),
      section("Keypoints", () => keypointTable(animal, mark)),
      section("Pose", () => poseTable(animal)),
      section("Shape", () => shapeTable(animal)),
      section("Camera, light and other fields", () => storedFields(record, animal)),
      section("Origin", () => origin(record)),
    );
    showChecks(sample, which);
  }

  return { element, show, showChecks };
}
