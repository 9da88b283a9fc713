// Requests to the server. Paths are relative, so each carries the token.

/** The server has stopped, or another has taken its place. */
export class Unreachable extends Error {
  message = `The viewer has stopped. Run steadyslide view again, with --port ${location.port}, and open the address that it prints.`;
}

async function request(path, options) {
  const response = await fetch(path, options).catch(() => null);
  if (!response || response.status === 403) throw new Unreachable();
  if (response.ok) return response;
  const { error } = await response.json().catch(() => ({ error: "The viewer failed; its terminal says why." }));
  throw Object.assign(new Error(error), { status: response.status });
}

export const get = async (path) => (await request(path)).json();

export const post = async (path, content) =>
  (await request(path, { method: "POST", body: JSON.stringify(content) })).json();

export const picture = async (path) => createImageBitmap(await (await request(path)).blob());
