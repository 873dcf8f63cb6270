// What lies under the pointer.

import { number } from "../format.js";
import { dataset } from "../server.js";
import { nearestTexel, pixelsOf } from "./maps.js";

const KEYPOINT_REACH = 9;
const TEXEL_REACH = 4;

/** Words about a point of the image, which is shown at `scale`, and the texel of `animal` that is seen there. */
export function readout(sample, animal, point, scale) {
  const [width, height] = dataset.layout.image_size;
  const [x, y] = point.map(Math.round);
  if (x < 0 || y < 0 || x >= width || y >= height) return { words: [], texel: null };
  const at = y * width + x;
  const near = sample.record.animals
    .flatMap(({ keypoints }) => keypoints.map(([a, b, seen], k) => [Math.hypot(a - point[0], b - point[1]), k, seen]))
    .filter(([distance]) => distance * scale < KEYPOINT_REACH)
    .sort((a, b) => a[0] - b[0]);
  const words = [
    `x ${x}  y ${y}`,
    sample.image &&
      `RGB ${pixelsOf(sample)
        .subarray(4 * at, 4 * at + 3)
        .join(" ")}`,
    sample.depth?.[at] && `${number(sample.depth[at], 3)} m`,
    sample.parts?.[at] && sample.model?.parts[sample.parts[at] - 1],
    ...near.slice(0, 3).map(([, k, seen]) => dataset.layout.keypoint_names[k] + (seen ? "" : " (hidden)")),
  ];
  const flows = sample.has(["uv_flow", "uv_visible"]) && [
    sample.of("uv_flow", animal),
    sample.of("uv_visible", animal),
  ];
  return { words: words.filter(Boolean), texel: flows ? nearestTexel(...flows, point, TEXEL_REACH) : null };
}
