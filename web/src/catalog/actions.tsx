// What a writer can do to a table. Each dialog says what will happen before it does.

import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { call, type Rows, useLoaded } from "../api";
import { count, size } from "../format";
import { Await, Confirm, Empty, Facts, Grid } from "../parts";
import { dotted, type Name, pathOf } from "../place";

export interface Action {
  kind: "maintain" | "tag" | "rollback";
  snapshot?: string;
}
interface Props {
  name: Name;
  action: Action;
  changed: () => void;
  close: () => void;
}
interface Step {
  action: string;
  count: number;
  bytes: number;
}

const stepNames: Record<string, string> = {
  compact: "Files to rewrite",
  "merge manifest": "Manifests to merge",
  "expire ref": "Branches and tags to expire",
  "expire snapshot": "Snapshots to expire",
  delete: "Files of those snapshots to delete",
  "delete orphan": "Orphan files to delete",
};

function post<T>({ name, action }: Props, body: object): Promise<T> {
  return call<T>(`${pathOf("table", name)}/${action.kind}`, { snapshot: action.snapshot, ...body });
}

const usePreview = <T,>(props: Props) => useLoaded("", () => post<T>(props, { preview: true }));

async function commit(props: Props, body: object): Promise<void> {
  await post(props, { preview: false, ...body });
  props.changed();
  props.close();
}

function Maintain(props: Props): VNode {
  const preview = usePreview<Step[]>(props);
  const [result, setResult] = useState<Rows>();
  const run = () => post<Rows>(props, { preview: false }).then(setResult).finally(props.changed);
  const verb = !result && preview.value?.length ? "Maintain" : undefined;
  return (
    <Confirm title={`Maintain ${dotted(props.name)}`} verb={verb} run={run} close={props.close}>
      {result ? (
        <>
          <p role="status">The table is maintained.</p>
          <Grid
            label="Result"
            rows={result.rows}
            columns={["", "Before", "After", "Size before", "Size after"].map((title, at) => ({
              title,
              class: at ? "number" : "",
              cell: (row: Rows["rows"][0]) => (at > 2 ? size(Number(row[at]) || null) : row[at]),
            }))}
          />
        </>
      ) : (
        <Await loaded={preview}>
          {(steps) =>
            steps.length === 0 ? (
              <Empty>There is nothing to do.</Empty>
            ) : (
              <>
                <p>
                  The table's rows stay as they are. A snapshot that expires cannot be read again.
                </p>
                <Grid
                  label="Steps"
                  rows={steps}
                  columns={[
                    { title: "Step", cell: (step) => stepNames[step.action] ?? step.action },
                    { title: "Count", class: "number", cell: (step) => count(step.count) },
                    { title: "Size", class: "number", cell: (step) => size(step.bytes || null) },
                  ]}
                />
              </>
            )
          }
        </Await>
      )}
    </Confirm>
  );
}

const Tag = (props: Props): VNode => (
  <Confirm
    title="Tag a snapshot"
    verb="Tag"
    run={(fields) => commit(props, fields)}
    close={props.close}
  >
    <p>
      Snapshot {props.action.snapshot} gets a name, and does not expire while it has it. The table's
      rows do not change.
    </p>
    <label>
      Name <input name="name" required />
    </label>
  </Confirm>
);

function RollBack(props: Props): VNode {
  const preview = usePreview<{ head: string; undone: number; rowsNow: number; rowsThen: number }>(
    props,
  );
  const run = () => commit(props, { head: preview.value?.head });
  return (
    <Confirm
      title={`Roll back ${dotted(props.name)}`}
      verb={preview.value && "Roll back"}
      dangerous
      run={run}
      close={props.close}
    >
      <p>
        Readers will see snapshot {props.action.snapshot}. You can return to a later snapshot until
        it expires.
      </p>
      <Await loaded={preview}>
        {({ undone, rowsNow, rowsThen }) => (
          <Facts
            large
            facts={[
              ["Commits undone", count(undone)],
              ["Rows now", count(rowsNow)],
              ["Rows afterwards", count(rowsThen)],
            ]}
          />
        )}
      </Await>
    </Confirm>
  );
}

export function ActionDialog(props: Props): VNode {
  const Dialog = { maintain: Maintain, tag: Tag, rollback: RollBack }[props.action.kind];
  return <Dialog {...props} />;
}
