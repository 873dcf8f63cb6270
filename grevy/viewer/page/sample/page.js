// One sample. The URL is the state: every control changes it, and `update` shows what it says.

import { h, put } from "../dom.js";
import { link, memory, replace, route } from "../route.js";
import { coalesced, dataset, json, samplePath } from "../server.js";
import { controls } from "./controls.js";
import { forgetSamples, sampleAt } from "./data.js";
import { inspector } from "./inspector.js";
import { LAYERS } from "./layers.js";
import { orbit, orbitNeeds, showsPrediction } from "./orbit.js";
import { readout } from "./readout.js";
import { stage } from "./stage.js";
import { TEXTURE_NEEDS, texturePictures, textures } from "./textures.js";

const DEFAULT_LAYERS = `image,silhouette,${dataset.predictions ? "outline,errors" : "keypoints"}`;

/** Milliseconds of rest before work that fast stepping, or zooming, should not wait for. */
const REST = 150;

function stateOf({ key, selection, options }) {
  const layers = (options.layers ?? DEFAULT_LAYERS).split(",").filter((name) => Object.hasOwn(LAYERS, name));
  const solid = options.view === "3d";
  const needs = solid ? orbitNeeds(layers) : layers.flatMap((name) => LAYERS[name].needs);
  return { key, selection, options, layers, solid, needs: ["record", "image", ...TEXTURE_NEEDS, ...needs] };
}

export function samplePage() {
  let [state, sample, animal, place] = [null, null, 0, null];
  let [located, owed] = [null, 0];
  let [checkTimer, zoomTimer, zoomText] = [0, 0, undefined];

  const href = (changes = {}, key = state.key) =>
    link(samplePath(key), state.selection, { ...state.options, zoom: zoomText, ...changes });
  const active = () => (state.solid ? solid : flat);
  const drawable = (which = sample) =>
    state.layers.map((name) => LAYERS[name]).filter((layer) => which?.has(["record", ...layer.needs]));

  function paint(pen, which = sample) {
    const chosen = which === sample ? animal : 0;
    const layers = drawable(which).sort((a, b) => a.level - b.level);
    for (const layer of layers) layer.draw({ ...pen, bare: layers[0].level > 1, chosen }, which);
  }

  function go(changes, key) {
    history.replaceState(null, "", href(changes, key));
    update(route());
  }

  /** Steps that outrun the neighbours known so far are owed, and taken when the server has named more. */
  function step(by) {
    const [from, to] = by > 0 ? ["after", "before"] : ["before", "after"];
    if (!place?.[from].length) {
      if (located !== state) owed += by;
      return;
    }
    const [key, ...rest] = place[from];
    const position = place.position === null ? 0 : place.position + by;
    place = { ...place, position, [from]: rest, [to]: place.position === null ? [] : [state.key, ...place[to]] };
    go({ animal: null }, key);
  }

  const bar = controls({
    step,
    toggle(name) {
      const rivals = (other) => other === name || (LAYERS[other].level === 1 && LAYERS[name].level === 1);
      const layers = state.layers.includes(name)
        ? state.layers.filter((other) => other !== name)
        : [...state.layers.filter((other) => !rivals(other)), name];
      go({ layers: layers.join(",") });
    },
    back: () => (location.hash = link("grid", state.selection)),
    solid: (on) => go({ view: on ? "3d" : null }),
    zoom: (factor) => active().zoom(factor),
    reset: () => active().reset(),
    share: () => new URL(href(), location).href,
  });
  const flat = stage({
    paint,
    hover(point, scale) {
      const found = point && sample?.record ? readout(sample, animal, point, scale) : { words: [], texel: null };
      put(under, ...found.words.map((word) => h("span", {}, word)));
      atlases.highlight(found.texel);
    },
    moved(view) {
      zoomText = view?.map((value) => Number(value.toFixed(2))).join(",");
      clearTimeout(zoomTimer);
      zoomTimer = setTimeout(() => history.replaceState(null, "", href()), REST);
    },
  });
  const solid = orbit();
  const atlases = textures(flat.mark);
  const panel = inspector(flat.mark, atlases.element);
  const [under, legend, trouble] = [h("div.readout"), h("div.legend"), h("div.trouble", { role: "alert" })];
  const frame = h("div.frame", {}, flat.element, solid.element, under, legend, bar.zooms, trouble);
  const element = h("div.sample-page", {}, bar.top, frame, bar.layers, panel.element);

  function present(loaded) {
    sample = loaded;
    animal = sample.record?.animals[Number(state.options.animal)] ? Number(state.options.animal) : 0;
    const messages = new Set(state.needs.map((name) => sample.errors[name]).filter(Boolean));
    put(trouble, ...[...messages].slice(0, 1).map((text) => h("p.warning", {}, text)));
    element.classList.toggle("missing", !sample.record);
    [flat.element.hidden, solid.element.hidden] = [state.solid, !state.solid];
    flat.draw();
    put(legend, !state.solid && drawable().map((layer) => layer.legend?.(sample)));
    put(under);
    if (!sample.record) return;
    if (state.solid) {
      const pink = showsPrediction(state.layers) && sample.aligned_vertices ? " · pink: the prediction, aligned" : "";
      put(legend, `${solid.show(sample, state.layers)} · white: the camera · yellow: the sun${pink}`);
    }
    atlases.show(sample, animal);
    panel.show(sample, animal, (chosen) => go({ animal: chosen }));
    checkTimer = setTimeout(async () => {
      await loaded.load(["residuals"]);
      if (sample === loaded) panel.showChecks(sample, animal);
    }, REST);
  }

  /** Fetch the next sample, and draw it once where nobody sees it, so that all that it derives is at hand. */
  async function prefetch() {
    const [asked, next] = [state, place?.after[0] && sampleAt(place.after[0])];
    await next?.load(state.needs);
    if (asked !== state || !next?.record || state.solid) return;
    next.derived(`rehearsal ${state.layers}`, () => {
      paint({ context: new OffscreenCanvas(1, 1).getContext("2d"), px: 1 }, next);
      return texturePictures(next, 0);
    });
  }

  const load = coalesced(async () => {
    const [asked, wanted] = [state, sampleAt(state.key)];
    await wanted.load(asked.needs);
    // While a key is held down, samples that are already past are shown too, as long as they have what it takes.
    if (!element.isConnected || String(asked.needs) !== String(state.needs)) return;
    clearTimeout(checkTimer);
    present(wanted);
    element.dataset.shown = asked.key.join("/");
    if (asked === state) requestAnimationFrame(() => setTimeout(prefetch));
  });

  const locate = coalesced(async () => {
    const asked = state;
    const found = await json(`${samplePath(asked.key)}/place?${asked.selection}`).catch(() => null);
    if (!found || asked !== state) return;
    bar.showPlace((place = found));
    if (element.isConnected) Object.assign(memory, { position: place.position, selection: String(state.selection) });
    const due = element.isConnected ? owed : 0;
    [located, owed] = [state, 0];
    for (let i = 0; i < Math.abs(due); i++) step(Math.sign(due));
    if (element.dataset.shown === state.key.join("/")) prefetch();
  });

  function update(now) {
    state = stateOf(now);
    memory.options = { layers: now.options.layers, view: now.options.view };
    if (now.options.zoom !== zoomText) {
      const view = (zoomText = now.options.zoom)?.split(",").map(Number);
      flat.setView(view?.length === 3 && view.every(Number.isFinite) ? view : null);
    }
    bar.showLayers(state.layers, state.solid);
    if (place) bar.showPlace(place);
    load();
    locate();
  }

  return {
    element,
    key: bar.key,
    update(now) {
      [place, owed] = [null, 0];
      // A tile's link has no options of its own, so it takes those of the sample before.
      const inherited = link(samplePath(now.key), now.selection, memory.options);
      if (!Object.keys(now.options).length && inherited !== link(samplePath(now.key), now.selection))
        replace(inherited);
      else update(now);
    },
    refresh() {
      forgetSamples();
      locate();
      if (Object.keys(sample?.errors ?? {}).length || sample?.record?.measures.size === null) load();
    },
    leave() {
      clearTimeout(checkTimer);
      clearTimeout(zoomTimer);
      forgetSamples();
      sample = null;
      element.classList.add("missing");
      delete element.dataset.shown;
    },
  };
}
