// The layers that show a prediction over the truth.

import { dataset } from "../server.js";
import { css, MISSED, OUTLINE, PREDICTED } from "./colours.js";
import { outline, wireframe } from "./maps.js";
import { stroke, swatch } from "./pen.js";

/** For each keypoint, its distance from the truth as a share of the animal's size; null if it was not predicted. */
export function keypointErrors({ prediction, animals: [{ keypoints }] }) {
  return keypoints.map(([x, y], k) => {
    const point = prediction?.keypoints?.[k];
    return point && !point.includes(null) ? Math.hypot(point[0] - x, point[1] - y) / prediction.size : null;
  });
}

/** Whether PCK@0.05 counts an error as a miss. */
export const missed = (error) => error === null || error >= 0.05;

function drawOutline(pen, sample) {
  const edge = sample.derived("predicted edge", () => outline(sample.predicted_mask, dataset.layout.image_size));
  stroke(pen, edge, css(PREDICTED), pen.px > 0.4 ? 1.5 : 2);
}

function dot(pen, x, y, rgb) {
  const path = new Path2D();
  path.arc(x, y, 3.5 * pen.px, 0, 2 * Math.PI);
  pen.context.fillStyle = css(rgb);
  pen.context.fill(path);
  stroke(pen, path, "#000", 1);
}

function drawErrors(pen, { record }) {
  keypointErrors(record).forEach((error, k) => {
    if (error === null) return;
    const [[x, y], [column, row]] = [record.prediction.keypoints[k], record.animals[0].keypoints[k]];
    const line = new Path2D(`M${x} ${y}L${column} ${row}`);
    stroke(pen, line, "#000a", 4);
    stroke(pen, line, missed(error) ? css(MISSED) : "#fff", 2);
    dot(pen, column, row, OUTLINE);
    dot(pen, x, y, PREDICTED);
  });
}

function drawMesh(pen, sample) {
  const wire = sample.derived("predicted mesh", () =>
    wireframe(sample.predicted_vertices, sample.model.faces, sample.predicted_faces, sample.record.prediction.K),
  );
  stroke(pen, wire, css(PREDICTED, pen.px > 0.4 ? 0.7 : 0.9), 1 / devicePixelRatio);
}

export const PREDICTED_LAYERS = {
  outline: {
    label: "Predicted outline",
    key: "o",
    level: 3,
    needs: ["predicted_mask"],
    draw: drawOutline,
    legend: () => [swatch(OUTLINE, "true"), swatch(PREDICTED, "predicted")],
  },
  errors: {
    label: "Keypoint errors",
    key: "e",
    level: 5,
    needs: [],
    draw: drawErrors,
    legend: () => [swatch([255, 255, 255], "within 0.05", ".dash"), swatch(MISSED, "missed", ".dash")],
  },
  fit: {
    label: "Predicted mesh",
    key: "r",
    level: 3,
    needs: ["model", "predicted_vertices", "predicted_faces"],
    draw: drawMesh,
  },
};
