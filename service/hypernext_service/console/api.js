// The service's routes. Addresses are relative, so the console also works behind a proxy's path prefix.

const KEY = "hypernext-key";
const items = new Map();

export class ApiError extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

export const hasKey = () => sessionStorage.getItem(KEY) !== null;
export const useKey = (key) => sessionStorage.setItem(KEY, key);

async function call(method, path, body) {
  const headers = { "Content-Type": "application/json" };
  // A header holds bytes, not characters.
  const key = String.fromCharCode(...new TextEncoder().encode(sessionStorage.getItem(KEY) ?? ""));
  if (key) headers.Authorization = `Bearer ${key}`;
  const request = { method, headers, body: JSON.stringify(body), signal: AbortSignal.timeout(10_000) };
  const response = await fetch(`v1/${path}`, request).catch(() => {
    throw new ApiError(0, "The service does not answer.");
  });
  const reply = await response.json().catch(() => null);
  if (response.ok) return reply;
  throw new ApiError(response.status, reply?.error?.message ?? `The service answered ${response.status}.`);
}

async function find(collection, id) {
  try {
    return await call("GET", `${collection}/${encodeURIComponent(id)}`);
  } catch (error) {
    if (error.status === 404) return null;
    throw error;
  }
}

export const status = () => call("GET", "status");
export const recommend = (request) => call("POST", "recommendations", request);
export const post = (event) => call("POST", "events", { events: [event] });
export const erase = (user) => call("DELETE", `users/${encodeURIComponent(user)}`);
export const history = async (user) => (await find("users", user))?.events ?? [];

/** The entries, each with what the catalogue knows of its item. */
export function described(entries) {
  return Promise.all(
    entries.map(async (entry) => {
      if (!items.has(entry.item_id)) items.set(entry.item_id, await find("items", entry.item_id));
      return { ...items.get(entry.item_id), ...entry };
    }),
  );
}
