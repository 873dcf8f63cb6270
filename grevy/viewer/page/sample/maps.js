// Per-pixel and per-vertex data turned into things that a canvas draws.
// Coordinates are the dataset's: pixel (x, y) is the square from x - 0.5 to x + 0.5.

import { clamp } from "../dom.js";
import { dataset } from "../server.js";
import { CELLS } from "./colours.js";

/** A colour as one opaque pixel of a `bitmap`. */
export const packed = (red, green, blue) => (255 << 24) | (blue << 16) | (green << 8) | red;

/** A picture, clear at first, whose pixels `fill` sets to `packed` colours. */
export function bitmap([width, height], fill) {
  const pixels = new ImageData(width, height);
  fill(new Int32Array(pixels.data.buffer));
  const canvas = new OffscreenCanvas(width, height);
  canvas.getContext("2d").putImageData(pixels, 0, 0);
  return canvas;
}

/** A picture of a map of small numbers. 0 is clear, and 1 is the first of the `colours`. */
export function painted(size, map, colours) {
  const palette = Int32Array.from([0, ...colours.map((rgb) => packed(...rgb))]);
  return bitmap(size, (pixels) => {
    for (let i = 0; i < map.length; i++) pixels[i] = palette[map[i]];
  });
}

/** The mask of where two masks differ, or false if nowhere. */
export function difference(a, b) {
  for (let i = 0; i < a.length; i++) if (a[i] !== b[i]) return a.map((value, k) => value ^ b[k]);
  return false;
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
  const first = Math.floor(mask.indexOf(1) / width);
  const last = Math.floor(mask.lastIndexOf(1) / width);
  const at = (x, y) => (x >= 0 && x < width && y >= 0 && y < height ? mask[y * width + x] : 0);
  // Edges in a line are joined into one, which is much quicker to draw.
  const began = new Int32Array(width + 1).fill(-1);
  for (let y = Math.max(first, 0); y <= last + 1; y++) {
    for (let x = 0, from = -1; x <= width; x++) {
      const here = at(x, y);
      if (here !== at(x, y - 1)) from = from < 0 ? x : from;
      else if (from >= 0) {
        path.moveTo(from - 0.5, y - 0.5);
        path.lineTo(x - 0.5, y - 0.5);
        from = -1;
      }
      if (here !== at(x - 1, y)) began[x] = began[x] < 0 ? y : began[x];
      else if (began[x] >= 0) {
        path.moveTo(x - 0.5, began[x] - 0.5);
        path.lineTo(x - 0.5, y - 0.5);
        began[x] = -1;
      }
    }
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

/** The `packed` colour between pixel centres. */
export function bilinear(pixels, width, height, x, y) {
  let [red, green, blue] = [0.5, 0.5, 0.5];
  for (let corner = 0; corner < 4; corner++) {
    const column = Math.floor(x) + (corner & 1);
    const row = Math.floor(y) + (corner >> 1);
    const weight = (1 - Math.abs(x - column)) * (1 - Math.abs(y - row));
    const at = 4 * (clamp(row, 0, height - 1) * width + clamp(column, 0, width - 1));
    red += weight * pixels[at];
    green += weight * pixels[at + 1];
    blue += weight * pixels[at + 2];
  }
  return packed(red, green, blue);
}
