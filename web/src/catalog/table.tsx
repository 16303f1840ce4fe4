// The pages of a table and of a view.

import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { useApi } from "../api";
import { count, size } from "../format";
import { Await, Badge, Card, Copyable, Empty, Facts, Grid, Heading, Links, Time } from "../parts";
import { dotted, keyOf, linkToName, type Name, type Place, pathOf } from "../place";
import { type Action, ActionDialog } from "./actions";
import { History, type Ref } from "./history";
import type { Session } from "./login";
import { RowsTab } from "./rows";
import { Storage } from "./storage";
import { Health, useSummaries } from "./summaries";

interface Field {
  id: number;
  depth: number;
  name: string;
  type: string;
  required: boolean;
  doc: string;
}
interface Table {
  columns: Field[];
  keyIds: number[];
  partitioning: string;
  order: string;
  location: string;
  formatVersion: number;
  snapshots: number;
  refs: Ref[];
  properties: Record<string, string>;
}
interface View {
  columns: Field[];
  queries: Record<string, string>;
  properties: Record<string, string>;
}
interface Props {
  name: Name;
  place: Place;
  session: Session;
}

const tabs = { "": "Overview", rows: "Rows", history: "History", storage: "Storage" };

const Columns = ({ columns, keyIds = [] }: { columns: Field[]; keyIds?: number[] }): VNode => (
  <Grid
    label="Columns"
    rows={columns}
    columns={[
      {
        title: "Column",
        class: "name",
        cell: ({ name, depth }) => (
          <span
            class={depth ? "nested" : ""}
            style={{ marginLeft: `${Math.max(depth - 1, 0) * 1.25}em` }}
          >
            {name}
          </span>
        ),
      },
      {
        title: "Type",
        class: "tight",
        cell: (field) => (
          <>
            <code>{field.type}</code>{" "}
            {keyIds.includes(field.id) ? (
              <Badge tone="accent">key</Badge>
            ) : (
              field.required && <Badge>required</Badge>
            )}
          </>
        ),
      },
      { title: "Comment", class: "muted", cell: (field) => field.doc },
    ]}
  />
);

const Properties = ({ properties }: { properties: Record<string, string> }): VNode => (
  <Card title="Properties">
    {Object.keys(properties).length === 0 ? (
      <Empty>None are set.</Empty>
    ) : (
      <div class="properties">
        <Facts facts={Object.entries(properties)} />
      </div>
    )}
  </Card>
);

const Overview = ({ table }: { table: Table }): VNode => (
  <div class="with-side wide">
    <Columns {...table} />
    <aside class="stack">
      <Card title="Layout">
        <Facts
          facts={[
            ["Partitioned by", table.partitioning || "Nothing"],
            ["Sorted by", table.order || "Nothing"],
            ["Format version", table.formatVersion],
            ["Location", table.location],
          ]}
        />
      </Card>
      <Properties properties={table.properties} />
    </aside>
  </div>
);

function Content({ name, place, session, act }: Props & { act: (action: Action) => void }): VNode {
  const loaded = useApi<Table>(pathOf("table", name));
  const [names] = useState([name]);
  const summary = {
    ...useSummaries(names, false).get(keyOf(name)),
    ...useSummaries(names, true).get(keyOf(name)),
  };
  const tab = place.parts[3] ?? "";
  const mayAct = session.role !== "reader";
  return (
    <>
      <Heading text={dotted(name)}>
        {loaded.value && (
          <span class="grow">
            <Health summary={summary} />
          </span>
        )}
        {loaded.value && mayAct && (
          <button type="button" onClick={() => act({ kind: "maintain" })}>
            Maintain…
          </button>
        )}
      </Heading>
      <Await loaded={loaded}>
        {(table) => (
          <>
            <Facts
              large
              facts={[
                ["Rows", count(summary.rows)],
                ["Size", size(summary.bytes)],
                ["Data files", count(summary.files)],
                ["Snapshots", count(table.snapshots)],
                ["Last write", <Time ms={summary.writtenMs} />],
              ]}
            />
            <Links
              label="Parts of the table"
              links={Object.entries(tabs).map(([id, text]) => [
                text,
                linkToName("table", name, id),
                id === tab,
              ])}
            />
            {tab === "rows" ? (
              <RowsTab name={name} query={place.query} refs={table.refs} />
            ) : tab === "history" ? (
              <History name={name} query={place.query} act={mayAct ? act : undefined} />
            ) : tab === "storage" ? (
              <Storage name={name} />
            ) : (
              <Overview table={table} />
            )}
          </>
        )}
      </Await>
    </>
  );
}

export function TablePage(props: Props): VNode {
  const [action, setAction] = useState<Action>();
  const [version, setVersion] = useState(0);
  return (
    <>
      <Content key={version} {...props} act={setAction} />
      {action && (
        <ActionDialog
          name={props.name}
          action={action}
          changed={() => setVersion(version + 1)}
          close={() => setAction(undefined)}
        />
      )}
    </>
  );
}

export const ViewPage = ({ name }: { name: Name }): VNode => (
  <>
    <Heading text={dotted(name)}>
      <Badge>view</Badge>
    </Heading>
    <Await loaded={useApi<View>(pathOf("view", name))}>
      {(view) => (
        <>
          {Object.entries(view.queries).map(([dialect, sql]) => (
            <Card key={dialect} title={`SQL for ${dialect}`}>
              <Copyable text={sql} />
            </Card>
          ))}
          <div class="with-side wide">
            <Columns columns={view.columns} />
            <Properties properties={view.properties} />
          </div>
        </>
      )}
    </Await>
  </>
);
