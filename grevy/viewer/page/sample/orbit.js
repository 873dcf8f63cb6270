// The 3D view. Its angles count from where the sample's camera stood, and are kept from one sample to the next.

import { clamp, h, oncePerFrame, put } from "../dom.js";
import { fitToScreen, gestures } from "./gestures.js";
import { renderer } from "./renderer.js";
import { predictedMesh, scenery } from "./scenery.js";
import { add, cameraAxes, clipMatrix } from "./vectors.js";

export const showsPrediction = (layers) => layers.includes("fit");
export const orbitNeeds = (layers) => ["model", "vertices", ...(showsPrediction(layers) ? ["aligned_vertices"] : [])];

/** The layers that mean something here. */
export const ORBIT_LAYERS = ["image", "keypoints", "mesh", "parts", "fit"];

const FOCAL = 3.2;
const START = { turn: 0.5, tilt: 0.15, far: 3.4, shift: [0, 0, 0] };

export function orbit() {
  const canvas = h("canvas.solid");
  const element = h("div.stage", {}, canvas);
  const redraw = oncePerFrame(draw);
  let view = { ...START };
  let [render, scene, layers, predicted] = [undefined, null, [], null];

  /** The angles at which the sample's camera stands. */
  function home() {
    const [x, y, z] = add(scene.eye, scene.centre, -1);
    return [Math.atan2(y, x), Math.atan2(z, Math.hypot(x, y))];
  }

  const axes = () => cameraAxes(home()[0] + view.turn, home()[1] + view.tilt);

  function draw() {
    if (!scene || !canvas.clientWidth) return;
    if (render === undefined) render = renderer(canvas, redraw);
    if (!render) return put(element, h("p.empty", {}, "The 3D view needs WebGL 2, which this browser has turned off."));
    const [width, height] = fitToScreen(canvas);
    const [frame, far] = [axes(), view.far * scene.radius];
    const eye = add(add(scene.centre, view.shift, scene.radius), frame.back, far);
    render(scene, {
      clip: clipMatrix(frame, eye, FOCAL, width / height, far / 20, far + 8 * scene.radius),
      towardsEye: frame.back,
      surface: layers.includes("parts") ? "parts" : layers.includes("image") ? "coat" : "clay",
      predicted,
      wire: layers.includes("mesh"),
      keypoints: layers.includes("keypoints") || !scene.meshes.length,
    });
  }

  function drag(across, down, event) {
    if (!scene) return;
    if (event.shiftKey || event.buttons > 1) {
      const step = (2 * view.far) / FOCAL / Math.min(canvas.clientWidth, canvas.clientHeight);
      view.shift = add(add(view.shift, axes().right, -across * step), axes().up, down * step);
    } else {
      view.turn -= across * 0.008;
      view.tilt = clamp(view.tilt + down * 0.008, -1.55 - home()[1], 1.55 - home()[1]);
    }
    redraw();
  }

  function zoom(factor) {
    view.far = clamp(view.far / factor, 0.3, 15);
    redraw();
  }

  function reset() {
    view = { ...START, turn: 0, tilt: 0 };
    redraw();
  }

  gestures(element, { drag, zoom });
  element.addEventListener("dblclick", reset);
  element.addEventListener("contextmenu", (event) => event.preventDefault());
  canvas.addEventListener("webglcontextlost", (event) => event.preventDefault());
  canvas.addEventListener("webglcontextrestored", () => {
    render = undefined;
    redraw();
  });
  new ResizeObserver(redraw).observe(element);
  return {
    element,
    zoom,
    reset,
    /** Returns what the squares stand for. */
    show(sample, chosen) {
      [scene, layers] = [sample.derived("scenery", () => scenery(sample)), chosen];
      predicted =
        showsPrediction(layers) &&
        sample.has(["model", "aligned_vertices"]) &&
        sample.derived("predicted scenery", () => predictedMesh(sample));
      draw();
      return `Squares of ${scene.step} m${scene.height ? `, ${scene.height.toFixed(1)} m above the ground` : ""}`;
    },
  };
}
