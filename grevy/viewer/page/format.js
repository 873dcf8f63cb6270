// Numbers and names as text.

import { dataset } from "./server.js";

const formats = [];

export function number(value, digits = 0) {
  if (!Number.isFinite(value)) return "–";
  const options = { minimumFractionDigits: digits, maximumFractionDigits: digits, signDisplay: "negative" };
  return (formats[digits] ??= new Intl.NumberFormat("en", options)).format(value);
}

export const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;

/** A measure's value with its unit. */
export function measure(name, value) {
  const { digits, unit } = dataset.measures[name];
  return Number.isFinite(value) ? number(value, digits) + unit : "–";
}

/** Whether a measure is a score of the predictions. */
export const isScore = (name) => name in (dataset.predictions?.means ?? {});

/** The name of a measure or a category. */
export const label = (name) => dataset.measures[name]?.label ?? dataset.categories[name];
