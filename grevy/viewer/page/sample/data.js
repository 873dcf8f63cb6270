// What the server has on a sample, fetched piece by piece as the layers need it.

import { dataset, json, request, samplePath } from "../server.js";

const FLOATS = ["uv_flow", "vertices", "depth", "predicted_vertices", "aligned_vertices"];
const NEED_DATASET = ["model", "vertices", "seen_faces", "drawn", "depth", "parts", "texture", "residuals"];
const NEED_SHAPE_LAYER = ["predicted_vertices", "predicted_faces", "aligned_vertices"];
const KEPT = 8;
const recent = new Map();
let model = null;

/** Whether a piece can be had. A shard outside its dataset has no mesh, and nor have some predictions. */
export const available = (name) =>
  (dataset.scope !== "shard alone" || !NEED_DATASET.includes(name)) &&
  (dataset.predictions?.mesh || !NEED_SHAPE_LAYER.includes(name));

const SINGLES = {
  model: async () => (model ??= await json("model")),
  record: json,
  residuals: (path) => json(`${path}/residuals`),
  image: async (path) => createImageBitmap(await (await request(`${path}/image`)).blob()),
};

/** Arrays come in one response: a line of JSON with each one's length or error, and then their bytes. */
async function fetchArrays(path, names) {
  const response = await request(`${path}/arrays?${names.map((name) => `name=${name}`).join("&")}`);
  const bytes = new Uint8Array(await response.arrayBuffer());
  let end = bytes.indexOf(10) + 1;
  const arrays = {};
  for (const [name, entry] of Object.entries(JSON.parse(new TextDecoder().decode(bytes.subarray(0, end))))) {
    const own = bytes.buffer.slice(end, (end += entry.bytes ?? 0));
    arrays[name] = entry.error ? new Error(entry.error) : new (FLOATS.includes(name) ? Float32Array : Uint8Array)(own);
  }
  return arrays;
}

/** Each piece becomes a property of its name. One that fails leaves its message in `errors`. */
class Sample {
  errors = {};
  #loads = {};
  #derived = {};

  constructor(key) {
    this.key = key;
  }

  load(names) {
    const [path, wanted] = [samplePath(this.key), [...new Set(names)].filter(available)];
    const lacking = wanted.filter((name) => !this.#loads[name] && !SINGLES[name]);
    const arrays = lacking.length > 0 && fetchArrays(path, lacking);
    const start = async (name) => {
      const piece = await (SINGLES[name]?.(path) ?? arrays.then((all) => all[name])).catch((error) => error);
      if (piece instanceof Error) this.errors[name] = piece.message;
      else this[name] = piece;
    };
    return Promise.all(wanted.map((name) => (this.#loads[name] ??= start(name))));
  }

  has(names) {
    return names.every((name) => this[name]);
  }

  /** One animal's share of an array. */
  of(name, animal) {
    const length = this[name].length / this.record.animals.length;
    return this[name].subarray(animal * length, (animal + 1) * length);
  }

  /** What `make` gives, made once. */
  derived(name, make) {
    return (this.#derived[name] ??= make());
  }
}

export function sampleAt(key) {
  const name = String(key);
  const known = recent.get(name);
  recent.delete(name);
  recent.set(name, known && !Object.keys(known.errors).length ? known : new Sample(key));
  if (recent.size > KEPT) recent.delete(recent.keys().next().value);
  return recent.get(name);
}

/** The dataset has changed, and with it perhaps a sample's number and what counts as an outlier. */
export const forgetSamples = () => recent.clear();
