// What the layers draw and explain themselves with.

import { h } from "../dom.js";
import { css } from "./colours.js";

export const swatch = (rgb, text, kind = "") =>
  h("span", {}, h(`i.swatch${kind}`, { style: { color: css(rgb) } }), text);

export function stroke({ context, px }, path, colour, width, dashed = false) {
  Object.assign(context, { strokeStyle: colour, lineWidth: width * px });
  context.setLineDash(dashed ? [4 * px, 4 * px] : []);
  context.stroke(path);
}
