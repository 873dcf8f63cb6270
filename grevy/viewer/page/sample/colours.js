// The colours of labels, as [red, green, blue] from 0 to 255.

export const SIDES = { left: [60, 190, 255], right: [255, 150, 70], middle: [255, 235, 110] };
export const OUTLINE = [90, 230, 140];
/** The outline of the animals that are not being inspected. */
export const OTHERS = [185, 160, 255];
export const PREDICTED = [255, 95, 230];
export const MISSED = [255, 60, 60];
export const WRONG = [255, 40, 90];

export const css = (rgb, alpha = 1) => `rgb(${rgb.join(" ")} / ${alpha})`;

function hsl(hue, saturation, lightness) {
  const reach = saturation * Math.min(lightness, 1 - lightness);
  return [0, 8, 4].map((n) => {
    const k = (n + hue / 30) % 12;
    return Math.round(255 * (lightness - reach * Math.max(-1, Math.min(k - 3, 9 - k, 1))));
  });
}

const HUES = [210, 0, 120, 280, 35, 175, 320, 58];
const LIGHTNESSES = [0.52, 0.78, 0.3];

/** Eight hues that are easy to tell apart, then the same again paler, and darker. */
export const partColour = (part) => hsl(HUES[part % 8], 0.75, LIGHTNESSES[Math.floor(part / 8) % 3]);

const DEPTHS = [
  [253, 231, 120],
  [245, 140, 70],
  [195, 60, 110],
  [100, 35, 135],
  [30, 20, 80],
];

/** From near at 0 to far at 1. */
export function depthColour(share) {
  const at = Math.min(Math.max(share, 0), 0.9999) * (DEPTHS.length - 1);
  const [a, b] = DEPTHS.slice(Math.floor(at));
  return a.map((value, k) => Math.round(value + (b[k] - value) * (at % 1)));
}

export const CELLS = 16;

/** The atlas as a chequerboard whose hue follows u and v. */
export const cellColour = (column, row) => hsl((column * 22 + row * 47) % 360, 0.85, (column + row) % 2 ? 0.7 : 0.45);

/** The colour of the line between two keypoints. */
export const boneColour = (sides, [a, b]) => SIDES[sides[a] === "middle" ? sides[b] : sides[a]];
