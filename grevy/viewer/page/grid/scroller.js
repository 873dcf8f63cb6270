// A grid of any length, of which only the rows in view exist.

import { clamp, h, oncePerFrame } from "../dom.js";

const GAP = 10;
const CAPTION = 30;
const SPARE_ROWS = 1;

/** Browsers cut elements off at 17 to 33 million device pixels. A longer grid is mapped onto this height. */
const TALLEST = 5_000_000;

/** `tileAt(position)` gives an element, the same as long as it shows the same. `dropped` is told when one leaves. */
export function scroller(tileAt, dropped) {
  const floor = h("div.floor");
  const element = h("div.scroller", { tabindex: 0, "aria-label": "Samples" }, floor);
  let [count, wanted, first] = [0, 200, 0];
  let shape = { columns: 1, side: 1, pitch: 1, stretch: 1 };
  let shown = new Set();

  function measure() {
    const width = floor.clientWidth;
    const columns = Math.max(1, Math.round(width / wanted));
    const side = (width - GAP * (columns - 1)) / columns;
    const pitch = Math.round(side) + CAPTION + GAP;
    const full = Math.ceil(count / columns) * pitch + GAP;
    const height = Math.min(full, TALLEST);
    const stretch = full > height ? (full - element.clientHeight) / (height - element.clientHeight) : 1;
    const moved = columns !== shape.columns || pitch !== shape.pitch;
    shape = { columns, side, pitch, stretch };
    floor.style.height = `${height}px`;
    floor.style.setProperty("--side", `${side}px`);
    if (moved) element.scrollTop = (Math.floor(first / columns) * pitch) / stretch;
  }

  function draw() {
    if (!element.isConnected) return;
    const { columns, side, pitch, stretch } = shape;
    const top = element.scrollTop * stretch;
    const row = Math.floor(top / pitch);
    if (Math.floor(first / columns) !== row) first = row * columns;
    const stop = Math.min(count, (Math.ceil((top + element.clientHeight) / pitch) + SPARE_ROWS) * columns);
    const tiles = [];
    for (let position = Math.max(0, row - SPARE_ROWS) * columns; position < stop; position++) {
      const tile = tileAt(position);
      tile.style.left = `${(position % columns) * (side + GAP)}px`;
      tile.style.top = `${Math.floor(position / columns) * pitch + GAP - top + element.scrollTop}px`;
      tiles.push(tile);
    }
    const now = new Set(tiles);
    for (const tile of shown) {
      if (now.has(tile)) continue;
      tile.remove();
      dropped(tile);
    }
    // In order, so that Tab follows the rows; and without moving a tile that stays, which would lose the focus.
    tiles.forEach((tile, i) => floor.children[i] === tile || floor.insertBefore(tile, floor.children[i] ?? null));
    shown = now;
  }

  function layOut() {
    if (!element.isConnected) return;
    measure();
    draw();
  }

  element.addEventListener("scroll", oncePerFrame(draw), { passive: true });
  new ResizeObserver(oncePerFrame(layOut)).observe(element);
  return {
    element,
    draw,
    setCount(total) {
      count = total;
      layOut();
    },
    setTileSize(pixels) {
      wanted = pixels;
      layOut();
    },
    /** Return to where the grid was, or to a `position` if that is not in view there. */
    reveal(position = first) {
      const before = first;
      measure();
      const { columns, pitch, stretch } = shape;
      const top = (at) => Math.floor(at / columns) * pitch;
      const lowest = Math.min(top(position), top(position) + pitch + GAP - element.clientHeight);
      element.scrollTop = clamp(top(before), lowest, top(position)) / stretch;
      draw();
    },
  };
}
