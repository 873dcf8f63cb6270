// The URL holds all that is worth sharing: #/grid?FILTERS, #/sample/SUBJECT/INDEX?FILTERS&layers=…, #/statistics.

const SAMPLE_OPTIONS = ["layers", "view", "zoom", "animal"];

/** The page, the sample's key, the filters and order as `selection`, and how a sample is shown as `options`. */
export function route() {
  const [path, query = ""] = location.hash.replace(/^#\/?/, "").split("?");
  const [page, ...key] = path.split("/");
  const selection = new URLSearchParams(query);
  const options = {};
  for (const name of SAMPLE_OPTIONS) {
    if (selection.has(name)) options[name] = selection.get(name);
    selection.delete(name);
  }
  return { page, key: key.map(Number), selection, options };
}

export function link(path, selection, options = {}) {
  const query = new URLSearchParams(selection);
  for (const [name, value] of Object.entries(options)) if (value != null) query.set(name, value);
  const text = String(query).replaceAll("%2C", ",");
  return `#/${path}${text && "?"}${text}`;
}

/** Change the URL in place: Back should leave the page, and not undo each step on it. */
export const replace = (href) => location.replace(href);

/** A range filter as [low, high], where a missing end is infinite; or null. */
export function rangeOf(selection, name) {
  if (!selection.has(name)) return null;
  const [low, high = low] = selection.get(name).split("..");
  return [low === "" ? -Infinity : Number(low), high === "" ? Infinity : Number(high)];
}

/** What one page leaves for the next: the sample last shown, and how. */
export const memory = { position: null, selection: "", options: {} };
