// Per-pixel and per-vertex data turned into things that a canvas draws.
// Coordinates are the dataset's: pixel (x, y) is the square from x - 0.5 to x + 0.5.

import { dataset } from "../server.js";
import { CELLS } from "./colours.js";

/** A canvas whose pixel `i` has the colour `colourAt(i)`, or is clear where that is false. */
export function bitmap([width, height], colourAt) {
  const pixels = new ImageData(width, height);
  const data = pixels.data;
  for (let i = 0; i < width * height; i++) {
    const colour = colourAt(i);
    if (!colour) continue;
    for (let k = 0; k < 3; k++) data[4 * i + k] = colour[k];
    data[4 * i + 3] = 255;
  }
  const canvas = Object.assign(document.createElement("canvas"), { width, height });
  canvas.getContext("2d").putImageData(pixels, 0, 0);
  return canvas;
}

/** The image's RGBA bytes. */
export function pixelsOf(sample) {
  return sample.derived("pixels", () => {
    const { width, height } = sample.image;
    const context = new OffscreenCanvas(width, height).getContext("2d", { willReadFrequently: true });
    context.drawImage(sample.image, 0, 0);
    return context.getImageData(0, 0, width, height).data;
  });
}

/** The edges between a mask's pixels and the rest. */
export function outline(mask, [width, height]) {
  const path = new Path2D();
  const edge = (x, y, across, down) => {
    path.moveTo(x - 0.5, y - 0.5);
    path.lineTo(x - 0.5 + across, y - 0.5 + down);
  };
  for (let i = mask.indexOf(1); i >= 0; i = mask.indexOf(1, i + 1)) {
    const x = i % width;
    const y = (i - x) / width;
    if (x === 0 || !mask[i - 1]) edge(x, y, 0, 1);
    if (x === width - 1 || !mask[i + 1]) edge(x + 1, y, 0, 1);
    if (y === 0 || !mask[i - width]) edge(x, y, 1, 0);
    if (y === height - 1 || !mask[i + width]) edge(x, y + 1, 1, 0);
  }
  return path;
}

/** The edges of the faces that are `seen`, with the camera-frame `vertices` projected by K. */
export function wireframe(vertices, faces, seen, K) {
  const count = vertices.length / 3;
  const [x, y] = [K[0], K[1]].map(([a, b, c]) =>
    Float32Array.from(
      { length: count },
      (_, v) => (a * vertices[3 * v] + b * vertices[3 * v + 1]) / vertices[3 * v + 2] + c,
    ),
  );
  const [path, drawn] = [new Path2D(), new Set()];
  for (let face = seen.indexOf(1); face >= 0; face = seen.indexOf(1, face + 1)) {
    for (let corner = 0; corner < 3; corner++) {
      const a = faces[3 * face + corner];
      const b = faces[3 * face + ((corner + 1) % 3)];
      if (drawn.has(b * count + a)) continue;
      drawn.add(a * count + b);
      path.moveTo(x[a], y[a]);
      path.lineTo(x[b], y[b]);
    }
  }
  return path;
}

/** The visible texels, as a list for each cell of the chequerboard. */
export function texelsByCell(visible) {
  const size = dataset.layout.flow_size;
  const cells = Array.from({ length: CELLS * CELLS }, () => []);
  for (let texel = visible.indexOf(1); texel >= 0; texel = visible.indexOf(1, texel + 1)) {
    cells[Math.floor(((texel / size) * CELLS) / size) * CELLS + Math.floor(((texel % size) * CELLS) / size)].push(
      texel,
    );
  }
  return cells;
}

/** The visible texel whose flow lies nearest to a point, within `reach` pixels; or null. */
export function nearestTexel(flow, visible, [x, y], reach) {
  let [best, least] = [null, reach * reach];
  for (let texel = visible.indexOf(1); texel >= 0; texel = visible.indexOf(1, texel + 1)) {
    const distance = (flow[2 * texel] - x) ** 2 + (flow[2 * texel + 1] - y) ** 2;
    if (distance < least) [best, least] = [texel, distance];
  }
  return best;
}

/** The colour between pixel centres. */
export function bilinear(pixels, [width, height], x, y) {
  const [left, top] = [Math.floor(x), Math.floor(y)];
  const colour = [0, 0, 0];
  for (let corner = 0; corner < 4; corner++) {
    const column = left + (corner & 1);
    const row = top + (corner >> 1);
    const weight = (1 - Math.abs(x - column)) * (1 - Math.abs(y - row));
    const at = 4 * (Math.min(Math.max(row, 0), height - 1) * width + Math.min(Math.max(column, 0), width - 1));
    for (let k = 0; k < 3; k++) colour[k] += weight * pixels[at + k];
  }
  return colour;
}
