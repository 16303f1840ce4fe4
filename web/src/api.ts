// Calls to the service that has served the page.

import { useEffect, useState } from "preact/hooks";

const tokenKey = `calve token ${location.pathname}`;
export const loggedOut = "calve-logged-out";

export const hasToken = (): boolean => localStorage.getItem(tokenKey) !== null;
export const setToken = (token: string): void => localStorage.setItem(tokenKey, token);
export function logOut(): void {
  localStorage.removeItem(tokenKey);
  dispatchEvent(new Event(loggedOut));
}

export class ApiError extends Error {
  constructor(
    message: string,
    readonly status: number,
  ) {
    super(message);
  }
}

export async function send(path: string, method = "GET", body?: object): Promise<Response> {
  const headers = new Headers({ "X-Calve-Console": "1" });
  if (hasToken()) headers.set("Authorization", `Bearer ${localStorage.getItem(tokenKey)}`);
  try {
    const text = body instanceof URLSearchParams ? body : JSON.stringify(body);
    return await fetch(path, { method, headers, body: text, cache: "no-store" });
  } catch {
    throw new ApiError("The service does not answer. Check that it is running.", 0);
  }
}

export async function call<T>(path: string, body?: object, method?: string): Promise<T> {
  const reply = await send(`api/${path}`, method ?? (body ? "POST" : "GET"), body);
  const json = await reply.json().catch(() => undefined);
  if (reply.ok) return json;
  if (reply.status === 401 && hasToken()) logOut();
  throw new ApiError(json?.error?.message ?? `The service answers ${reply.status}.`, reply.status);
}

export interface Loaded<T> {
  value?: T;
  error?: Error;
}

/** Runs `load` whenever `key` changes. A late answer for an earlier key is dropped. */
export function useLoaded<T>(key: string, load: () => Promise<T>): Loaded<T> {
  const [state, setState] = useState<Loaded<T> & { key?: string }>({});
  useEffect(() => {
    let isWanted = true;
    load().then(
      (value) => isWanted && setState({ key, value }),
      (error) => isWanted && setState({ key, error }),
    );
    return () => {
      isWanted = false;
    };
  }, [key]);
  return state.key === key ? state : {};
}

export const useApi = <T>(path: string): Loaded<T> => useLoaded(path, () => call<T>(path));

/** A result of the service, in which each value is text or null. */
export interface Rows {
  columns: { name: string; type: string }[];
  rows: (string | null)[][];
  more: boolean;
}
