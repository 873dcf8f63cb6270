// The stored texture beside the one that uv-flow recovers from the image.

import { clamp, h, put } from "../dom.js";
import { number } from "../format.js";
import { dataset } from "../server.js";
import { available } from "./data.js";
import { bilinear, bitmap, packed, pixelsOf } from "./maps.js";

const FLOW = ["uv_flow", "uv_visible"];
export const TEXTURE_NEEDS = ["texture", ...FLOW];
const HINT = "Point at a texel to find its pixel, or at a pixel to find its texel.";

/** An animal's stored and recovered texture. Either is false if what it takes is missing. */
export function texturePictures(sample, animal) {
  const size = dataset.layout.flow_size;
  const picture = (name, fill) => sample.derived(`${name} ${animal}`, () => bitmap([size, size], fill));
  const stored = (texels) => {
    const rgb = sample.of("texture", animal);
    for (let t = 0; t < texels.length; t++) texels[t] = packed(rgb[3 * t], rgb[3 * t + 1], rgb[3 * t + 2]);
  };
  const recovered = (texels) => {
    const [flow, visible] = FLOW.map((name) => sample.of(name, animal));
    const [pixels, { width, height }] = [pixelsOf(sample), sample.image];
    for (let t = 0; t < texels.length; t++) {
      if (visible[t]) texels[t] = bilinear(pixels, width, height, flow[2 * t], flow[2 * t + 1]);
    }
  };
  return [
    sample.has(["texture"]) && picture("stored", stored),
    sample.has([...FLOW, "image"]) && picture("recovered", recovered),
  ];
}

/** `mark` is given the pixel of the texel under the pointer, or null. */
export function textures(mark) {
  const size = dataset.layout.flow_size;
  const readout = h("p.texel-readout", {}, HINT);
  let shown = null;

  const panes = ["Stored", "Recovered through uv-flow"].map((title) => {
    const [canvas, ring] = [h("canvas", { width: size, height: size }), h("i.ring", { hidden: true })];
    const point = (event) => {
      const { left, top, width } = canvas.getBoundingClientRect();
      const at = (offset) => clamp(Math.floor((offset / width) * size), 0, size - 1);
      mark(highlight(at(event.clientY - top) * size + at(event.clientX - left)));
    };
    const handlers = { onpointermove: point, onpointerdown: point, onpointerleave: () => mark(highlight(null)) };
    const atlas = h("div.atlas", handlers, canvas, ring);
    return { canvas, ring, atlas, element: h("figure", {}, atlas, h("figcaption", {}, title)) };
  });
  if (!available("texture")) panes[0].atlas.append(h("span", {}, "Needs the rest of the dataset"));

  /** Ring a texel in both pictures. Returns its pixel, if it is seen. */
  function highlight(texel) {
    const [column, row] = [texel % size, Math.floor(texel / size)];
    for (const { ring } of panes) {
      ring.hidden = texel === null;
      [ring.style.left, ring.style.top] = [column, row].map((at) => `${(100 * (at + 0.5)) / size}%`);
    }
    const pixel = texel !== null && shown?.visible[texel] ? [...shown.flow.subarray(2 * texel, 2 * texel + 2)] : null;
    const outcome = pixel ? `→ pixel (${pixel.map((value) => number(value, 3)).join(", ")})` : "is not seen";
    put(readout, texel === null ? HINT : `Texel (${column}, ${row}) ${outcome}`);
    return pixel;
  }

  function show(sample, animal) {
    texturePictures(sample, animal).forEach((picture, i) => {
      const context = panes[i].canvas.getContext("2d");
      context.reset();
      if (picture) context.drawImage(picture, 0, 0);
    });
    shown = sample.has(FLOW) ? { flow: sample.of("uv_flow", animal), visible: sample.of("uv_visible", animal) } : null;
    mark(highlight(null));
  }

  const pair = h("div.atlases", {}, ...panes.map((pane) => pane.element));
  const resize = () => put(button, element.classList.toggle("large") ? "Shrink" : "Enlarge");
  const button = h("button.link", { onclick: resize }, "Enlarge");
  const element = h("section.textures", {}, h("h2", {}, "Texture", button), pair, readout);
  return { element, show, highlight };
}
