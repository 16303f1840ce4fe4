// The address of what is shown: "#/table/NAMESPACE/NAME/rows?filter=…".

import { useEffect, useState } from "preact/hooks";

export interface Name {
  namespace: string[];
  name: string;
}
export interface Place {
  parts: string[];
  query: URLSearchParams;
}

// The REST protocol's separator, since a level of a namespace may have a dot.
const separator = "\x1f";

export const dotted = ({ namespace, name }: Name): string =>
  [...namespace, name].filter(Boolean).join(".");
export const keyOf = ({ namespace, name }: Name): string => [...namespace, name].join(separator);
export const nameIn = (parts: string[]): Name => ({
  namespace: (parts[1] ?? "").split(separator),
  name: parts[2] ?? "",
});

export function linkTo(parts: string[], query: Record<string, string> = {}): string {
  const text = new URLSearchParams(Object.entries(query).filter(([, value]) => value)).toString();
  return `#/${parts.map(encodeURIComponent).join("/")}${text && "?"}${text}`;
}

export const linkToName = (kind: string, name: Name, tab = "", query = {}): string =>
  linkTo([kind, name.namespace.join(separator), name.name, tab].filter(Boolean), query);

export const pathOf = (kind: string, { namespace, name }: Name): string =>
  `namespaces/${encodeURIComponent(namespace.join(separator))}/${kind}s/${encodeURIComponent(name)}`;

function currentPlace(): Place {
  const [path = "", ...query] = location.hash.slice(2).split("?");
  // Unlike decodeURIComponent, this takes a broken escape.
  const decode = (part: string) => new URLSearchParams(`part=${part}`).get("part") ?? "";
  return { parts: path.split("/").map(decode), query: new URLSearchParams(query.join("?")) };
}

export function usePlace(): Place {
  const [place, setPlace] = useState(currentPlace);
  useEffect(() => {
    const follow = () => setPlace(currentPlace());
    follow();
    addEventListener("hashchange", follow);
    return () => removeEventListener("hashchange", follow);
  }, []);
  return place;
}
