// What the server has on a sample, fetched piece by piece as the layers need it.

import { dataset, json, request, samplePath } from "../server.js";

const FLOATS = ["uv_flow", "vertices", "depth"];
const NEED_DATASET = ["model", "vertices", "seen_faces", "drawn", "depth", "parts", "texture", "residuals"];
const KEPT = 8;
const recent = new Map();
let model = null;

/** Whether a piece can be had. A shard outside its dataset has no mesh. */
export const available = (name) => dataset.scope !== "shard alone" || !NEED_DATASET.includes(name);

async function fetchPiece(path, name) {
  if (name === "model") return (model ??= await json("model"));
  if (name === "record") return json(path);
  if (name === "residuals") return json(`${path}/residuals`);
  const response = await request(`${path}/${name}`);
  if (name === "image") return createImageBitmap(await response.blob());
  return new (FLOATS.includes(name) ? Float32Array : Uint8Array)(await response.arrayBuffer());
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
    const start = (name) =>
      fetchPiece(samplePath(this.key), name).then(
        (piece) => (this[name] = piece),
        (error) => (this.errors[name] = error.message),
      );
    return Promise.all(names.filter(available).map((name) => (this.#loads[name] ??= start(name))));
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
