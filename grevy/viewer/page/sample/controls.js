// The buttons round the image, and the keys that stand for them.

import { facts, h, put } from "../dom.js";
import { number } from "../format.js";
import { dataset } from "../server.js";
import { available } from "./data.js";
import { LAYERS } from "./layers.js";
import { ORBIT_LAYERS } from "./orbit.js";
import { PREDICTED_LAYERS } from "./prediction.js";

const HELP = [
  ["← →", "Previous and next sample"],
  ["Esc", "Back to the grid"],
  ["3", "Image or 3D view"],
  ["+ − 0", "Zoom in, out and back. So do the wheel, a pinch and a double click"],
  ["Drag", "Pan; in 3D orbit, or pan with Shift"],
  ...Object.values(LAYERS).map(({ key, label }) => [key.toUpperCase(), label]),
];

/** `act` has `step(by)`, `back()`, `toggle(layer)`, `solid(on)`, `zoom(factor)`, `reset()` and `share()`. */
export function controls(act) {
  const button = (text, title, onclick) => h("button", { title, "aria-label": title, onclick }, text);
  const steps = [button("‹", "Previous sample", () => act.step(-1)), button("›", "Next sample", () => act.step(1))];
  const views = ["2D", "3D"].map((text, solid) => h("button", { onclick: () => act.solid(solid > 0) }, text));
  const place = h("span.place");
  const help = h("dialog.help", { onclick: () => help.close() }, h("h2", {}, "Keys"), facts(HELP));
  const copy = h("button.roomy", { onclick: share }, "Copy link");
  const layers = Object.keys(LAYERS).map((name) =>
    h("button.chip", { "data-layer": name, onclick: () => act.toggle(name) }, LAYERS[name].label),
  );

  const guessed = layers.filter((chip) => chip.dataset.layer in PREDICTED_LAYERS);
  const own = layers.filter((chip) => !guessed.includes(chip));

  async function share() {
    const copied = await navigator.clipboard.writeText(act.share()).then(
      () => true,
      () => false,
    );
    put(copy, copied ? "Copied" : "Use the address bar");
    setTimeout(() => put(copy, "Copy link"), 1500);
  }

  const keys = {
    ArrowLeft: () => act.step(-1),
    ArrowRight: () => act.step(1),
    Escape: act.back,
    3: () => views[views[1].ariaPressed === "true" ? 0 : 1].click(),
    "+": () => act.zoom(1.5),
    "=": () => act.zoom(1.5),
    "-": () => act.zoom(1 / 1.5),
    0: act.reset,
    "?": () => help.showModal(),
    ...Object.fromEntries(Object.values(LAYERS).map(({ key }, i) => [key, () => layers[i].click()])),
  };
  const zooms = [
    button("−", "Zoom out", keys["-"]),
    button("+", "Zoom in", keys["+"]),
    button("Fit", "Fit", act.reset),
  ];
  const keyHelp = h("button.roomy", { "aria-label": "Keys", title: "Keys", onclick: keys["?"] }, "?");
  return {
    top: h(
      "div.toolbar",
      {},
      h("button", { onclick: act.back }, "← Grid"),
      h("span.group", {}, steps[0], place, steps[1]),
      h("span.gap"),
      h("span.segments", {}, views),
      copy,
      keyHelp,
      help,
    ),
    zooms: h("span.segments.zooms", {}, zooms),
    layers: h("div.layers", { role: "group", "aria-label": "Layers" }, own, guessed[0] && h("span", {}, guessed)),
    key(event) {
      const action = !help.open && Object.hasOwn(keys, event.key) && keys[event.key];
      if (action) action();
      return Boolean(action);
    },
    showLayers(chosen, solid) {
      const lacking = dataset.predictions ? "the folder that `grevy evaluate` writes" : "the rest of the dataset";
      views.forEach((view, i) => (view.ariaPressed = solid === i > 0));
      Object.entries(LAYERS).forEach(([name, { needs, key, label }], i) => {
        const possible = needs.every(available);
        layers[i].disabled = !possible || (solid && !ORBIT_LAYERS.includes(name));
        layers[i].ariaPressed = chosen.includes(name) && !layers[i].disabled;
        layers[i].title = possible ? `Key ${key.toUpperCase()}` : `Needs ${lacking}`;
        put(layers[i], solid && name === "image" ? "Coat" : label);
      });
    },
    showPlace({ position, total, before, after }) {
      put(place, position === null ? "not in the filter" : `${number(position + 1)} of ${number(total)}`);
      [steps[0].disabled, steps[1].disabled] = [!before.length, !after.length];
    },
  };
}
