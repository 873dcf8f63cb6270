// Requests, and what the server last said about the dataset.

/** The latest /api/status. */
export const dataset = {};

export async function request(path, options) {
  let response;
  try {
    response = await fetch(`api/${path}`, options);
  } catch {
    throw new Error("The server does not answer. Is `grevy view` still running?");
  }
  if (!response.ok) throw new Error((await response.json()).error);
  return response;
}

export const json = async (path, options) => (await request(path, options)).json();

export const samplePath = ([subject, index]) => `sample/${subject}/${index}`;

/** The browser keeps pictures, so their URLs name this run of the server: the next may show another dataset. */
export const pictureUrl = (path, query = "") => `api/${path}?run=${dataset.run}${query}`;

/** `load`, with one call under way at a time. Calls in the meantime lead to one more. */
export function coalesced(load) {
  let running = false;
  let again = false;
  return async () => {
    again = true;
    if (running) return;
    running = true;
    try {
      while (again) {
        again = false;
        await load();
      }
    } finally {
      running = false;
    }
  };
}
