// The layers over the image. Each `draw` works in image coordinates, where `pen.px` is one pixel of the screen.

import { h } from "../dom.js";
import { number } from "../format.js";
import { dataset } from "../server.js";
import { boneColour, cellColour, CELLS, css, depthColour, OTHERS, OUTLINE, partColour } from "./colours.js";
import { SIDES, WRONG } from "./colours.js";
import { difference, outline, painted, texelsByCell, wireframe } from "./maps.js";
import { stroke, swatch } from "./pen.js";
import { PREDICTED_LAYERS } from "./prediction.js";

const size = () => dataset.layout.image_size;
const chosenAnimal = (draw) => (pen, sample) => draw(pen, sample, pen.chosen, sample.record.animals[pen.chosen]);

/** The chosen animal is drawn last, and the others with that `alpha`. */
const eachAnimal =
  (draw, alpha = 1) =>
  (pen, sample) => {
    pen.context.globalAlpha = alpha;
    sample.record.animals.forEach((values, a) => a !== pen.chosen && draw(pen, sample, a, values));
    pen.context.globalAlpha = 1;
    chosenAnimal(draw)(pen, sample);
  };

function cover({ context }, picture, alpha = 1) {
  context.globalAlpha = alpha;
  context.drawImage(picture, -0.5, -0.5, ...size());
  context.globalAlpha = 1;
}

function depthRange(sample) {
  return sample.derived("depth range", () => {
    const { depth } = sample;
    let near = Infinity;
    let far = 0;
    for (let i = 0; i < depth.length; i++) {
      if (depth[i] > 0 && depth[i] < near) near = depth[i];
      if (depth[i] > far) far = depth[i];
    }
    return [near, far];
  });
}

function depthPicture(sample) {
  const [{ depth }, [near, far]] = [sample, depthRange(sample)];
  const steps = new Uint8Array(depth.length);
  for (let i = 0; i < depth.length; i++) if (depth[i] > 0) steps[i] = 1.5 + (254 * (depth[i] - near)) / (far - near);
  const ramp = Array.from({ length: 255 }, (_, step) => depthColour(step / 254));
  return painted(size(), steps, ramp);
}

function drawSilhouette(pen, sample, animal) {
  const [seen, whole] = [sample.of("silhouette", animal), sample.of("whole_silhouette", animal)];
  const made = sample.derived(`silhouette ${animal}`, () => ({
    edge: outline(seen, size()),
    wholeEdge: difference(seen, whole) && outline(whole, size()),
  }));
  // Over an image or a map it is only an outline, so that their colours stay true.
  const colour = animal === pen.chosen ? OUTLINE : OTHERS;
  const fill = pen.bare && sample.derived(`mask ${animal} ${colour}`, () => painted(size(), seen, [colour]));
  if (fill) cover(pen, fill, 0.5);
  if (made.wholeEdge && animal === pen.chosen) stroke(pen, made.wholeEdge, "#fff", 1);
  stroke(pen, made.edge, css(colour), pen.px > 0.4 ? 1 : 2);
}

/** The pixels at which the re-posed mesh and the stored silhouette disagree, as a picture; or false. */
function strays(sample, animal) {
  return sample.derived(`strays ${animal}`, () => {
    const mask = difference(sample.of("drawn", animal), sample.of("whole_silhouette", animal));
    return mask && painted(size(), mask, [WRONG]);
  });
}

function drawMesh(pen, sample, animal) {
  const wire = sample.derived(`mesh ${animal}`, () =>
    wireframe(sample.of("vertices", animal), sample.model.faces, sample.of("seen_faces", animal), sample.record.K),
  );
  // No wider than a device pixel, which canvases draw many times faster.
  stroke(pen, wire, css([70, 225, 255], pen.px > 0.4 ? 0.6 : 0.9), 1 / devicePixelRatio);
  if (strays(sample, animal)) cover(pen, strays(sample, animal));
}

function drawFlow({ context }, sample, animal, { box }) {
  const flow = sample.of("uv_flow", animal);
  const cells = sample.derived(`cells ${animal}`, () => texelsByCell(sample.of("uv_visible", animal)));
  const texels = cells.reduce((sum, cell) => sum + cell.length, 1);
  const side = Math.max(0.5, 0.62 * Math.sqrt((box[2] * box[3]) / texels));
  cells.forEach((cell, i) => {
    context.fillStyle = css(cellColour(i % CELLS, Math.floor(i / CELLS)));
    for (const t of cell) context.fillRect(flow[2 * t] - side / 2, flow[2 * t + 1] - side / 2, side, side);
  });
}

function drawKeypoints(pen, sample, animal, { keypoints }) {
  const { sides, skeleton } = dataset.layout;
  for (const bone of skeleton) {
    const [[x0, y0, seen0], [x1, y1, seen1]] = bone.map((k) => keypoints[k]);
    const line = new Path2D();
    line.moveTo(x0, y0);
    line.lineTo(x1, y1);
    stroke(pen, line, "#0008", seen0 && seen1 ? 4 : 3, !(seen0 && seen1));
    stroke(pen, line, css(boneColour(sides, bone)), seen0 && seen1 ? 2 : 1.5, !(seen0 && seen1));
  }
  keypoints.forEach(([x, y, seen], k) => {
    const dot = new Path2D();
    dot.arc(x, y, 4 * pen.px, 0, 2 * Math.PI);
    pen.context.fillStyle = seen ? css(SIDES[sides[k]]) : "#000b";
    pen.context.fill(dot);
    stroke(pen, dot, seen ? "#000" : css(SIDES[sides[k]]), seen ? 1 : 1.5);
  });
}

/** Each name takes the first place near its point that no other name has. */
function drawNames(pen, sample, animal, { keypoints }) {
  const { context, px } = pen;
  const { keypoint_names: names, sides } = dataset.layout;
  const middle = keypoints.reduce((sum, [x]) => sum + x, 0) / keypoints.length;
  const taken = keypoints.map(([x, y]) => [x / px - 4, y / px - 8, 8]);
  context.save();
  context.scale(px, px); // text is set at its own size: browsers round tiny fonts up
  Object.assign(context, { font: "500 11px Inter, system-ui, sans-serif", textBaseline: "middle", lineWidth: 1 });
  context.setLineDash([]);
  keypoints.forEach(([column, row, seen], k) => {
    const [x, y, text] = [column / px, row / px, seen ? names[k] : `${names[k]} (hidden)`];
    const width = context.measureText(text).width + 8;
    const places = [0, -17, 17, -34, 34, -51, 51, -68, 68].flatMap((down) =>
      (column > middle ? [10, -10 - width] : [-10 - width, 10]).map((across) => [x + across, y + down - 8, width]),
    );
    const free = ([a, b]) => taken.every(([c, d, w]) => Math.abs(b - d) >= 16 || a >= c + w || c >= a + width);
    const [left, top] = places.find(free) ?? places[0];
    taken.push([left, top, width]);
    context.strokeStyle = css(SIDES[sides[k]], 0.8);
    context.stroke(new Path2D(`M${x} ${y}L${left > x ? left : left + width} ${top + 8}`));
    context.fillStyle = "#111d";
    context.fillRect(left, top, width, 16);
    context.fillStyle = css(SIDES[sides[k]], seen ? 1 : 0.7);
    context.fillText(text, left + 4, top + 8.5);
  });
  context.restore();
}

function drawBox(pen, sample, animal, { box: [x, y, width, height] }) {
  const path = new Path2D();
  path.rect(x - 0.5, y - 0.5, width, height);
  stroke(pen, path, "#fff", 1.5);
}

/** In the order of their buttons. `level` orders the drawing; layers of level 1 hide each other. */
export const LAYERS = {
  image: { label: "Image", key: "i", level: 0, needs: ["image"], draw: (pen, sample) => cover(pen, sample.image) },
  silhouette: {
    label: "Silhouette",
    key: "s",
    level: 2,
    needs: ["silhouette", "whole_silhouette"],
    draw: eachAnimal(drawSilhouette),
    legend: ({ record: { animals } }) => [
      animals.some((animal) => animal.occlusion > 0) && [swatch(OUTLINE, "seen"), swatch([255, 255, 255], "whole")],
      animals.length > 1 && swatch(OTHERS, "other animals"),
    ],
  },
  keypoints: {
    label: "Keypoints",
    key: "k",
    level: 5,
    needs: [],
    draw: eachAnimal(drawKeypoints, 0.35),
    legend: () => [
      swatch(SIDES.left, "left"),
      swatch(SIDES.right, "right"),
      swatch([255, 255, 255], "hidden", ".hollow"),
    ],
  },
  names: { label: "Names", key: "n", level: 6, needs: [], draw: chosenAnimal(drawNames) },
  box: { label: "Box", key: "b", level: 4, needs: [], draw: eachAnimal(drawBox, 0.4) },
  mesh: {
    label: "Mesh",
    key: "m",
    level: 3,
    needs: ["model", "vertices", "seen_faces", "drawn", "whole_silhouette"],
    draw: eachAnimal(drawMesh),
    legend: (sample) =>
      sample.record.animals.some((_, a) => strays(sample, a)) && swatch(WRONG, "mesh and stored silhouette differ"),
  },
  depth: {
    label: "Depth",
    key: "d",
    level: 1,
    needs: ["depth"],
    draw: (pen, sample) =>
      cover(
        pen,
        sample.derived("depth", () => depthPicture(sample)),
      ),
    legend(sample) {
      const [near, far] = depthRange(sample).map((z) => `${number(z, 2)} m`);
      const stops = [0, 0.25, 0.5, 0.75, 1].map((share) => css(depthColour(share)));
      return h("span", {}, near, h("i.ramp", { style: { background: `linear-gradient(90deg, ${stops})` } }), far);
    },
  },
  parts: {
    label: "Parts",
    key: "p",
    level: 1,
    needs: ["model", "parts"],
    draw(pen, sample) {
      const colours = sample.model.parts.map((_, part) => partColour(part));
      const picture = sample.derived("parts", () => painted(size(), sample.parts, colours));
      cover(pen, picture, 0.85);
    },
    legend: (sample) => sample.model.parts.map((name, part) => swatch(partColour(part), name.replaceAll("_", " "))),
  },
  flow: { label: "uv-flow", key: "u", level: 1, needs: ["uv_flow", "uv_visible"], draw: eachAnimal(drawFlow) },
  ...(dataset.predictions && PREDICTED_LAYERS),
};

/** A ring and cross-hairs that leave the point itself free. */
export function drawMarker(pen, [x, y]) {
  const path = new Path2D();
  path.arc(x, y, 7 * pen.px, 0, 2 * Math.PI);
  for (const [across, down] of [
    [1, 0],
    [-1, 0],
    [0, 1],
    [0, -1],
  ]) {
    path.moveTo(x + 7 * across * pen.px, y + 7 * down * pen.px);
    path.lineTo(x + 18 * across * pen.px, y + 18 * down * pen.px);
  }
  stroke(pen, path, "#000", 5);
  stroke(pen, path, "#ff3df2", 2.5);
}
