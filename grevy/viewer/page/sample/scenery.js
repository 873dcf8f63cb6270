// What the 3D view shows, in the world frame, as vertex data for the renderer.

import { dataset } from "../server.js";
import { boneColour, partColour, PREDICTED, SIDES } from "./colours.js";
import { add, cross, toWorld } from "./vectors.js";

/** Floats a vertex: position, normal, uv and colour. */
export const STRIDE = 11;

export const CAMERA = [235, 238, 245];
export const SUN = [255, 200, 70];

const vertex = (position, rgb) => [...position, 0, 0, 1, 0, 0, ...rgb.map((value) => value / 255)];

/** Three vertices for each face, since corners that share a place may differ in uv and part. */
function triangles(points, { faces, uv, uv_faces: uvFaces, face_parts: faceParts, parts }, colourOf = partColour) {
  const normals = points.map(() => [0, 0, 0]);
  for (let i = 0; i < faces.length; i += 3) {
    const [a, b, c] = [points[faces[i]], points[faces[i + 1]], points[faces[i + 2]]];
    const area = cross(add(b, a, -1), add(c, a, -1));
    for (let corner = 0; corner < 3; corner++) for (let k = 0; k < 3; k++) normals[faces[i + corner]][k] += area[k];
  }
  const colours = parts.map((_, part) => colourOf(part).map((value) => value / 255));
  const data = new Float32Array(faces.length * STRIDE);
  faces.forEach((v, i) => {
    const [at, length] = [i * STRIDE, Math.hypot(...normals[v]) || 1];
    for (let k = 0; k < 3; k++) {
      data[at + k] = points[v][k];
      data[at + 3 + k] = normals[v][k] / length;
      data[at + 8 + k] = colours[faceParts[Math.floor(i / 3)]][k];
    }
    data[at + 6] = uv[2 * uvFaces[i]];
    data[at + 7] = uv[2 * uvFaces[i] + 1];
  });
  return data;
}

function worldPoints(sample, vertices) {
  return Array.from({ length: vertices.length / 3 }, (_, v) =>
    toWorld(sample.record, vertices.subarray(3 * v, 3 * v + 3)),
  );
}

/** Squares whose side is a round number of metres, fading away from the animal. */
function ground([x, y], height, radius) {
  const step = [1, 2, 5, 10].map((k) => k * 10 ** Math.floor(Math.log10(radius / 4))).find((s) => s >= radius / 4);
  const [lines, reach] = [[], 8];
  const at = (i, j) => {
    const fade = Math.max(0, 1 - Math.hypot(i, j) / reach);
    const position = [(Math.round(x / step) + i) * step, (Math.round(y / step) + j) * step, height];
    return vertex(
      position,
      [40, 43, 50].map((value) => value + 85 * fade),
    );
  };
  for (let i = -reach; i <= reach; i++) {
    for (let j = -reach; j < reach; j++) lines.push(at(i, j), at(i, j + 1), at(j, i), at(j + 1, i));
  }
  return { step, lines };
}

/** The camera as a pyramid, on its line of sight but brought near; and a ray of the sun. */
function rig(record, centre, radius) {
  const eye = toWorld(record, [0, 0, 0]);
  const apex = add(centre, add(eye, centre, -1), Math.min(1, (1.5 * radius) / Math.hypot(...add(eye, centre, -1))));
  const [right, down, forward] = record.R;
  const base = [
    [-1, -1],
    [1, -1],
    [1, 1],
    [-1, 1],
  ].map(([x, y]) => add(add(add(apex, forward, 0.2 * radius), right, 0.08 * radius * x), down, 0.08 * radius * y));
  const lines = base.flatMap((corner, i) => [apex, corner, corner, base[(i + 1) % 4]]).map((p) => vertex(p, CAMERA));
  const sun = record.light_direction.includes(null) ? null : record.light_direction;
  const ray = sun ? [0.5, 0.85].map((far) => vertex(add(centre, sun, far * radius), SUN)) : [];
  return { eye, apex, sun, lines: [...lines, ...ray], dots: ray.slice(1) };
}

/** The predicted mesh, aligned to the true one as it is for the 3D errors. */
export const predictedMesh = (sample) =>
  triangles(worldPoints(sample, sample.aligned_vertices), sample.model, () => PREDICTED);

export function scenery(sample) {
  const { record } = sample;
  const { sides, skeleton } = dataset.layout;
  const keypoints = record.animals.map((animal) => animal.keypoints_3d.map((point) => toWorld(record, point)));
  const cloud = (_, a) => worldPoints(sample, sample.of("vertices", a));
  const clouds = sample.has(["model", "vertices"]) ? record.animals.map(cloud) : [];
  const all = (clouds.length ? clouds : keypoints).flat();
  const [low, high] = [Math.min, Math.max].map((pick) => all.reduce((a, b) => a.map((value, k) => pick(value, b[k]))));
  const centre = add(low, add(high, low, -1), 0.5);
  const radius = Math.hypot(...add(high, low, -1)) / 2 || 1;
  // Below a bird on a branch or in the air, the ground would be out of sight.
  const height = low[2] > 2 * radius ? low[2] - 0.1 * radius : 0;
  const [floor, { eye, sun, lines, dots }] = [ground(centre, height, radius), rig(record, centre, radius)];
  const bones = keypoints.flatMap((points) =>
    skeleton.flatMap((bone) => bone.map((k) => vertex(points[k], boneColour(sides, bone)))),
  );
  const pack = (vertices) => new Float32Array(vertices.flat());
  return {
    centre,
    radius,
    eye,
    sun,
    step: floor.step,
    height,
    meshes: clouds.map((points, a) => ({ animal: record.animals[a], data: triangles(points, sample.model) })),
    ground: pack(floor.lines),
    rig: pack(lines),
    sunDot: pack(dots),
    bones: pack(bones),
    keypoints: pack(keypoints.flatMap((points) => points.map((point, k) => vertex(point, SIDES[sides[k]])))),
  };
}
