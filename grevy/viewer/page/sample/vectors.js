// Three-vectors as plain arrays, and matrices as arrays of rows.

export const add = (a, b, times = 1) => a.map((value, k) => value + times * b[k]);
export const dot = (a, b) => a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
export const cross = (a, b) => [a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]];

/** A camera-frame point in the world frame. */
export function toWorld({ R, t }, point) {
  const shifted = [point[0] - t[0], point[1] - t[1], point[2] - t[2]];
  return [0, 1, 2].map((k) => R[0][k] * shifted[0] + R[1][k] * shifted[1] + R[2][k] * shifted[2]);
}

/** The axes of an upright camera that stands at `azimuth` and `elevation` from what it looks at. */
export function cameraAxes(azimuth, elevation) {
  const back = [Math.cos(elevation) * Math.cos(azimuth), Math.cos(elevation) * Math.sin(azimuth), Math.sin(elevation)];
  const right = [-Math.sin(azimuth), Math.cos(azimuth), 0];
  return { right, up: cross(back, right), back };
}

/** World to clip space, column by column as WebGL takes it. `focal` is in units of half the shorter side. */
export function clipMatrix({ right, up, back }, eye, focal, aspect, near, far) {
  const row = (axis, scale, shift = 0) => [...axis.map((value) => value * scale), shift - scale * dot(axis, eye)];
  const rows = [
    row(right, focal / Math.max(aspect, 1)),
    row(up, focal * Math.min(aspect, 1)),
    row(back, (near + far) / (near - far), (2 * near * far) / (near - far)),
    row(back, -1),
  ];
  return new Float32Array([0, 1, 2, 3].flatMap((column) => rows.map((values) => values[column])));
}
