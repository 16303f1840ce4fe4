// The first page: all tables and views, and what has changed lately.

import type { VNode } from "preact";
import { useMemo } from "preact/hooks";
import { useApi } from "../api";
import { count, counted, size } from "../format";
import { Await, Badge, Card, Empty, Grid, Heading, Links, Time } from "../parts";
import { dotted, keyOf, linkTo, linkToName, type Name } from "../place";
import { type Change, Subject } from "./activity";
import type { Session } from "./login";
import { Health, type Summary, useSummaries } from "./summaries";

interface Space {
  namespace: string[];
  tables: string[];
  views: string[];
}
interface Entry extends Name {
  kind: "table" | "view";
}

const pageSize = 50;
const mostSpaces = 30;
const orders = { rows: "Rows", bytes: "Size", writtenMs: "Last write" };
type Order = keyof typeof orders;

/** Merges the server's record with the tables' last snapshots, which also show other writers. */
function Recent({ tables, summaries }: { tables: Name[]; summaries: Map<string, Summary> }): VNode {
  const recorded = useApi<Change[]>("activity?limit=100").value ?? [];
  const isRecorded = (name: Name, timeMs: number) =>
    recorded.some((change) => keyOf(change) === keyOf(name) && change.timeMs >= timeMs - 60_000);
  const written = tables
    .map((name) => ({ name, ...summaries.get(keyOf(name)) }))
    .filter((each) => each.writtenMs !== undefined)
    .sort((a, b) => Number(b.writtenMs) - Number(a.writtenMs))
    .slice(0, 8)
    .filter(({ name, writtenMs = 0 }) => !isRecorded(name, writtenMs))
    .map(({ name, writtenMs = 0, writer, operation = "" }) => ({
      ...name,
      timeMs: writtenMs,
      principal: writer || "an unknown engine",
      action: operation,
      detail: "",
    }));
  const all = [...recorded, ...written].sort((a, b) => b.timeMs - a.timeMs);
  // One busy table must not fill the list.
  const changes = all
    .filter((each) => all.find((other) => keyOf(other) === keyOf(each)) === each)
    .slice(0, 6);
  return (
    <Card title="Recent activity">
      {changes.length === 0 && <Empty>Nothing yet.</Empty>}
      <ul class="feed">
        {changes.map((change) => (
          <li>
            <Subject change={change} />
            <small>
              {change.action} by {change.principal}, <Time ms={change.timeMs} />
            </small>
          </li>
        ))}
      </ul>
    </Card>
  );
}

function Catalog(props: { spaces: Space[]; query: URLSearchParams; session: Session }): VNode {
  const { spaces, session } = props;
  const { search = "", namespace = "", order = "", page = "0" } = Object.fromEntries(props.query);
  const link = (changes: Record<string, string>) =>
    linkTo([], { search, namespace, order, ...changes });
  const entries = useMemo(
    () =>
      spaces.flatMap(({ namespace, tables, views }): Entry[] => [
        ...tables.map((name) => ({ namespace, name, kind: "table" as const })),
        ...views.map((name) => ({ namespace, name, kind: "view" as const })),
      ]),
    [spaces],
  );
  const tables = useMemo(() => entries.filter((entry) => entry.kind === "table"), [entries]);
  const quick = useSummaries(tables, false);
  const words = search.toLowerCase().split(/\s+/);
  const hasWords = (text: string) => words.every((word) => text.toLowerCase().includes(word));
  const found = entries.filter(
    (entry) =>
      `${entry.namespace.join(".")}.`.startsWith(namespace && `${namespace}.`) &&
      hasWords(dotted(entry)),
  );
  const rank = new Map(
    found.map((entry) => [entry, quick.get(keyOf(entry))?.[order as Order] ?? -1]),
  );
  if (order) found.sort((a, b) => Number(rank.get(b)) - Number(rank.get(a)));
  const first = (Number(page) || 0) * pageSize;
  const shown = found.slice(first, first + pageSize);
  const visible = useMemo(
    () => shown.filter((entry) => entry.kind === "table"),
    [shown.map(keyOf).join("\n")],
  );
  const thorough = useSummaries(visible, true);
  const summaryOf = (entry: Entry): Summary => ({
    ...quick.get(keyOf(entry)),
    ...thorough.get(keyOf(entry)),
  });
  const sorter = (by: Order) => (
    <a href={link({ order: order === by ? "" : by })}>
      {orders[by]}
      {order === by && " ↓"}
    </a>
  );
  const bytes = [...quick.values()].reduce((total, summary) => total + (summary.bytes ?? 0), 0);
  const listed = spaces.filter(
    (space) => spaces.length <= mostSpaces || hasWords(space.namespace.join(".")),
  );
  const spaceLink = (name: string): [string, string, boolean] => [
    name || "All",
    link({ namespace: name }),
    name === namespace,
  ];

  if (spaces.length === 0)
    return (
      <Empty>
        There are no tables here yet.{" "}
        {session.isPersonal ? (
          "Write one with calve append."
        ) : (
          <a href="#/connect">Connect a client to write one.</a>
        )}
      </Empty>
    );
  return (
    <div class="with-side">
      <div class="stack">
        <div class="toolbar">
          <input
            type="search"
            aria-label="Search"
            placeholder="Search tables and views"
            value={search}
            onInput={(event) => location.replace(link({ search: event.currentTarget.value }))}
          />
          <span class="muted" role="status">
            {found.length < entries.length && `${count(found.length)} found, among `}
            {counted(tables.length, "table")}, {quick.size < tables.length && "at least "}
            {size(bytes)}
          </span>
        </div>
        {shown.length === 0 ? (
          <Empty>No table or view matches.</Empty>
        ) : (
          <Grid
            label="Tables"
            rows={shown}
            columns={[
              {
                title: "Name",
                class: "name",
                cell: (entry) => (
                  <a href={linkToName(entry.kind, entry)}>
                    <span class="muted">{entry.namespace.join(".")}.</span>
                    {entry.name}
                  </a>
                ),
              },
              {
                title: sorter("rows"),
                class: "number",
                cell: (entry) => count(summaryOf(entry).rows),
              },
              {
                title: sorter("bytes"),
                class: "number",
                cell: (entry) => size(summaryOf(entry).bytes),
              },
              {
                title: sorter("writtenMs"),
                class: "tight",
                cell: (entry) => <Time ms={summaryOf(entry).writtenMs} />,
              },
              {
                title: "Health",
                cell: (entry) =>
                  entry.kind === "view" ? (
                    <Badge>view</Badge>
                  ) : (
                    <Health summary={summaryOf(entry)} />
                  ),
              },
            ]}
          />
        )}
        {found.length > pageSize && (
          <div class="toolbar">
            <span class="muted">
              {count(first + 1)} to {count(first + shown.length)} of {count(found.length)}
            </span>
            {first > 0 && <a href={link({ page: `${first / pageSize - 1}` })}>Previous</a>}
            {first + pageSize < found.length && (
              <a href={link({ page: `${first / pageSize + 1}` })}>Next</a>
            )}
          </div>
        )}
      </div>
      <aside class="stack">
        <Card title="Namespaces">
          <Links
            label="Namespaces"
            links={[
              "",
              ...listed.slice(0, mostSpaces).map((space) => space.namespace.join(".")),
            ].map(spaceLink)}
          />
          {listed.length > mostSpaces && (
            <small>Search to find the other {count(listed.length - mostSpaces)}.</small>
          )}
        </Card>
        <Recent tables={tables} summaries={quick} />
      </aside>
    </div>
  );
}

export const TablesPage = (props: { query: URLSearchParams; session: Session }): VNode => (
  <>
    <Heading text="Tables" />
    <Await loaded={useApi<Space[]>("catalog")}>
      {(spaces) => <Catalog spaces={spaces} {...props} />}
    </Await>
  </>
);
