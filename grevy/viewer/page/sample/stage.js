// The canvas that shows the image, with zoom and pan.

import { clamp, h, oncePerFrame } from "../dom.js";
import { dataset } from "../server.js";
import { fitToScreen, gestures } from "./gestures.js";
import { drawMarker } from "./layers.js";

const MOST_ZOOM = 64;

/** `paint(pen)` draws in image coordinates. `hover` is given the point under the pointer, and `moved` the view. */
export function stage({ paint, hover, moved }) {
  const [canvas, marks] = [h("canvas.picture"), h("canvas.marks")];
  const element = h("div.stage", {}, canvas, marks);
  let chosen = null; // [screen pixels per image pixel, x, y at the centre], or null to fit the image
  let marker = null;

  function fitted() {
    const [width, height] = dataset.layout.image_size;
    return [Math.min(canvas.clientWidth / width, canvas.clientHeight / height), (width - 1) / 2, (height - 1) / 2];
  }

  function toImage([left, top]) {
    const [scale, x, y] = chosen ?? fitted();
    return [x + (left - canvas.clientWidth / 2) / scale, y + (top - canvas.clientHeight / 2) / scale];
  }

  function penFor(surface) {
    const [width, height] = fitToScreen(surface);
    const [scale, x, y] = chosen ?? fitted();
    const context = surface.getContext("2d");
    context.reset();
    context.scale(devicePixelRatio, devicePixelRatio);
    context.transform(scale, 0, 0, scale, width / 2 - scale * x, height / 2 - scale * y);
    Object.assign(context, { imageSmoothingEnabled: scale < 2.5, lineJoin: "round" });
    return { context, px: 1 / scale };
  }

  function drawMarks() {
    marks.style.visibility = marker ? "visible" : "hidden";
    if (marker) drawMarker(penFor(marks), marker);
  }

  function draw() {
    if (!canvas.clientWidth) return;
    paint(penFor(canvas));
    drawMarks();
  }

  const redraw = oncePerFrame(draw);

  function setView(view) {
    const [width, height] = dataset.layout.image_size;
    chosen = view && [clamp(view[0], 0.05, MOST_ZOOM), clamp(view[1], 0, width - 1), clamp(view[2], 0, height - 1)];
    redraw();
  }

  function move(view) {
    setView(view && view[0] > fitted()[0] * 1.001 ? view : null);
    moved(chosen);
  }

  function zoom(factor, about = [canvas.clientWidth / 2, canvas.clientHeight / 2]) {
    const [[scale, x, y], [column, row]] = [chosen ?? fitted(), toImage(about)];
    const change = Math.min(factor, MOST_ZOOM / scale);
    move([scale * change, column + (x - column) / change, row + (y - row) / change]);
  }

  const drag = (across, down) =>
    chosen && move([chosen[0], chosen[1] - across / chosen[0], chosen[2] - down / chosen[0]]);
  const within = gestures(element, { zoom, drag });
  element.addEventListener("dblclick", (event) => (chosen ? move(null) : zoom(4, within(event))));
  element.addEventListener("pointermove", (event) => hover(toImage(within(event)), (chosen ?? fitted())[0]));
  element.addEventListener("pointerleave", () => hover(null));
  new ResizeObserver(draw).observe(element);
  return {
    element,
    draw,
    setView,
    zoom,
    reset: () => move(null),
    /** Point at a place in the image, or at nothing. */
    mark(point) {
      marker = point;
      if (canvas.clientWidth) drawMarks();
    },
  };
}
