// A measure's histogram. Dragging across it, or clicking a bar, picks a range.

import { clamp, h } from "./dom.js";
import { counted, measure } from "./format.js";
import { dataset } from "./server.js";

/** `counts` stand before the paler `all`. Bars within `range` are lit. `pick` is given a filter's text. */
export function histogram(name, { edges, counts, all = counts }, range, pick) {
  const most = Math.max(1, ...all);
  const height = (count) => (count ? `max(2px, ${(100 * count) / most}%)` : "0");
  // A count's bin ends before the next one's first value; a range includes both of its ends.
  const whole = dataset.measures[name].unit === "" && dataset.measures[name].digits === 0;
  const top = (bin) => edges[bin + 1] - (whole ? 1 : 0);
  const within = (bin) => {
    const [above, below] = [top(bin) + (whole ? 0.5 : 0) > range[0], edges[bin] - (whole ? 0.5 : 0) < range[1]];
    return range[0] > range[1] ? above || below : above && below;
  };
  const bars = counts.map((count, bin) =>
    h(
      "div.bar",
      { title: `${measure(name, edges[bin])} to ${measure(name, top(bin))}: ${counted(count, "sample")}` },
      h("i.all", { style: { height: height(all[bin]) } }),
      h("i.some", { style: { height: height(count) } }),
    ),
  );
  const light = (lit) => bars.forEach((bar, bin) => bar.classList.toggle("out", !lit(bin)));
  light(range ? within : () => true);

  let first = null;
  const binAt = (event) => {
    const { left, width } = plot.getBoundingClientRect();
    return clamp(Math.floor(((event.clientX - left) / width) * bars.length), 0, bars.length - 1);
  };
  const dragged = (event) => [Math.min(first, binAt(event)), Math.max(first, binAt(event))];
  const end = () => {
    first = null;
    plot.classList.remove("dragging");
  };
  const handlers = {
    onpointerdown(event) {
      first = binAt(event);
      plot.setPointerCapture(event.pointerId);
      plot.classList.add("dragging");
    },
    onpointermove(event) {
      if (first === null) return;
      const [low, high] = dragged(event);
      light((bin) => bin >= low && bin <= high);
    },
    onpointerup(event) {
      if (first === null) return;
      const [low, high] = dragged(event);
      end();
      pick(`${edges[low]}..${top(high)}`);
    },
    onpointercancel() {
      end();
      light(range ? within : () => true);
    },
  };
  const plot = h("div.histogram", { role: "img", "aria-label": dataset.measures[name].label, ...handlers }, bars);
  return plot;
}
