// Building elements. Children that are strings become text nodes, so no name is ever parsed as markup.

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes ?? {})) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name === "style") for (const entry of Object.entries(value)) element.style.setProperty(...entry);
    else if (name.startsWith("aria-") || (value !== false && value != null)) element.setAttribute(name, value);
  }
  return put(element, children);
}

/** Replace an element's children. Arrays are flattened; false and null are left out. */
export function put(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter((child) => child !== false && child != null));
  return element;
}

/** An HTML element: h("a.big.red", {href}, "text"). */
export function h(selector, attributes, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  return fill(element, attributes, children);
}

/** An SVG element. */
export function svg(tag, attributes, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/** A table of [name, value, hint] rows. */
export function facts(rows) {
  const pairs = rows.filter(Boolean).map(([name, value, title]) => [h("dt", { title }, name), h("dd", {}, value)]);
  return h("dl.facts", {}, pairs);
}

/** `action`, called at most once a frame. */
export function oncePerFrame(action) {
  let waiting = false;
  return () => {
    if (waiting) return;
    waiting = true;
    requestAnimationFrame(() => {
      waiting = false;
      action();
    });
  };
}

export const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
