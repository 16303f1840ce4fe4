import type { VNode } from "preact";
import { useEffect, useState } from "preact/hooks";
import { call } from "../api";
import { Badge } from "../parts";
import { keyOf, type Name } from "../place";

export interface Summary {
  rows?: number;
  bytes?: number;
  files?: number;
  writtenMs?: number;
  operation?: string;
  writer?: string;
  needs?: string;
  error?: string;
}

/** Loads summaries by key, a batch at a time. Thorough ones read manifests, and say what a table needs. */
export function useSummaries(names: Name[], thorough: boolean): Map<string, Summary> {
  const [{ known }, setState] = useState(() => ({ known: new Map<string, Summary>() }));
  useEffect(() => {
    let isWanted = true;
    const missing = names.filter((name) => !known.has(keyOf(name)));
    const load = async () => {
      // A small first batch fills the screen sooner.
      for (
        let most = thorough ? 10 : 50;
        isWanted && missing.length > 0;
        most = thorough ? 10 : 500
      ) {
        const tables = missing.splice(0, most).map(({ namespace, name }) => ({ namespace, name }));
        const summaries = await call<Summary[]>("summaries", { tables, thorough }).catch((error) =>
          tables.map(() => ({ error: error.message })),
        );
        for (const [position, name] of tables.entries())
          known.set(keyOf(name), summaries[position] as Summary);
        setState({ known });
      }
    };
    load();
    return () => {
      isWanted = false;
    };
  }, [names, thorough, known]);
  return known;
}

export function Health({ summary }: { summary?: Summary }): VNode {
  if (summary?.error)
    return (
      <>
        <Badge tone="bad">unreadable</Badge> <span class="muted">{summary.error}</span>
      </>
    );
  if (summary?.needs === undefined) return <span class="muted">checking…</span>;
  if (summary.needs === "") return <Badge tone="good">healthy</Badge>;
  return (
    <>
      <Badge tone="warn">maintain</Badge>{" "}
      <span class="muted">{summary.needs.replace(/^[^:]*: /, "")}</span>
    </>
  );
}
