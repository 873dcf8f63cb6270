// The charts of the statistics page.

import { h, svg } from "../dom.js";
import { counted, measure, number } from "../format.js";
import { histogram } from "../histogram.js";
import { link } from "../route.js";
import { dataset } from "../server.js";

export const card = (title, about, ...body) =>
  h("section.card", {}, h("h3", {}, title), about && h("p.about", {}, about), body);

export function measureCard(name, data) {
  const { label, description } = dataset.measures[name];
  if (!data.spread) return card(label, "No sample has a value.");
  const plot = histogram(name, data, null, (range) => (location.hash = link("grid", { [name]: range })));
  const ends = [data.edges[0], (data.edges[0] + data.edges.at(-1)) / 2, data.edges.at(-1)];
  const [median, low, high] = ["median", "p5", "p95"].map((which) => measure(name, data.spread[which]));
  const axis = h("div.axis", {}, ...ends.map((value) => h("span", {}, measure(name, value))));
  const made = card(label, `Median ${median}; 90% from ${low} to ${high}`, plot, axis);
  made.firstChild.title = description;
  made.dataset.measure = name;
  return made;
}

/** Rows of {name, share, text, href}, with a bar as long as the share. */
export function bars(rows) {
  const row = ({ name, share, text, href }) =>
    h(
      href ? "a.row" : "div.row",
      { href },
      h("span", { title: name }, name),
      h("div.track", {}, h("i", { style: { width: `${100 * share}%` } })),
      h("b", {}, text),
    );
  return h("div.rows", {}, rows.map(row));
}

export function categoryBars(name, counts) {
  const entries = Object.entries(counts).sort((a, b) => b[1] - a[1]);
  const row = ([word, count]) => ({
    name: word,
    share: count / entries[0][1],
    text: number(count),
    href: link("grid", { [name]: word }),
  });
  return bars(entries.map(row));
}

/** For each name, a line from least to most, a bar over the middle 90%, and a tick at the median. */
export function ranges(spreads, digits, unit = "") {
  const entries = Object.entries(spreads).filter(([, spread]) => spread);
  const [low, high] = [Math.min(...entries.map(([, s]) => s.min)), Math.max(...entries.map(([, s]) => s.max))];
  const share = (value) => (100 * (value - low)) / (high - low || 1);
  const span = (kind, from, to) =>
    h(`i.${kind}`, { style: { left: `${share(from)}%`, width: `${share(to) - share(from)}%` } });
  const row = ([name, s]) =>
    h(
      "div.row",
      {
        title: Object.entries(s)
          .map(([which, value]) => `${which} ${number(value, digits)}${unit}`)
          .join(", "),
      },
      h("span", {}, name),
      h("div.range", {}, span("whisker", s.min, s.max), span("box", s.p5, s.p95), span("tick", s.median, s.median)),
      h("b", {}, `${number(s.p5, digits)} to ${number(s.p95, digits)}${unit}`),
    );
  return h("div.rows.ranges", {}, entries.map(row));
}

/** Where the cameras stand, seen from above with the animal looking up the page. Higher ones are nearer the middle. */
export function viewRose({ elevations, counts }, azimuths) {
  const most = Math.max(1, ...counts.flat());
  const radius = (ring) => 100 - (ring * 72) / counts.length;
  const point = (degrees, r) => [-r * Math.sin((degrees * Math.PI) / 180), -r * Math.cos((degrees * Math.PI) / 180)];
  const cell = (count, ring, bin) => {
    const [from, to, outer, inner] = [azimuths[bin], azimuths[bin + 1], radius(ring), radius(ring + 1)];
    const arc = (r, degrees, sweep) => `A${r} ${r} 0 0 ${sweep} ${point(degrees, r)}`;
    const d = `M${point(from, outer)}${arc(outer, to, 0)}L${point(to, inner)}${arc(inner, from, 1)}Z`;
    const heights = [elevations[ring], elevations[ring + 1]];
    const above = heights.map((value) => measure("elevation", value)).join(" to ");
    return svg(
      "a",
      { href: link("grid", { azimuth: `${from}..${to}`, elevation: heights.join("..") }), tabindex: -1 },
      svg("title", {}, `${from}° to ${to}°, from ${above} above: ${counted(count, "sample")}`),
      svg("path", { d, class: count ? "cell" : "cell none", "fill-opacity": count ? 0.12 + (0.88 * count) / most : 1 }),
    );
  };
  const words = [
    ["front", 0, -106],
    ["behind", 0, 114],
    ["left", -116, 4],
    ["right", 119, 4],
  ];
  return svg(
    "svg",
    { viewBox: "-136 -120 272 240", class: "rose", role: "img", "aria-label": "Camera positions" },
    counts.map((row, ring) => row.map((count, bin) => cell(count, ring, bin))),
    svg("path", { d: "M0 -15L10 12L0 6L-10 12Z", class: "arrow" }),
    words.map(([text, x, y]) => svg("text", { x, y }, text)),
  );
}
