// A table's commits, newest first, as a graph.

import type { VNode } from "preact";
import { useApi } from "../api";
import { count } from "../format";
import { Await, Badge, Empty, Grid, Time } from "../parts";
import { linkToName, type Name, pathOf } from "../place";
import type { Action } from "./actions";

export interface Ref {
  name: string;
  isBranch: boolean;
}
interface Commit {
  id: string;
  parent: string | null;
  timeMs: number;
  operation: string;
  writer: string;
  principal: string;
  added: number | null;
  deleted: number | null;
  positionDeletes: number | null;
  equalityDeletes: number | null;
  refs: Ref[];
  schemaChanges: string[];
}
/** A commit's part of the graph: its lane, and the lines from each edge of its row to its middle. */
interface Step {
  lane: number;
  above: [from: number, to: number][];
  below: number[];
}

const laneWidth = 16;
const isHead = (commit: Commit): boolean => commit.refs.some((ref) => ref.name === "main");

function stepsOf(commits: Commit[]): Step[] {
  // The commit that each lane leads down to. The first lane is kept for main.
  const head = commits.find(isHead)?.id;
  const lanes: (string | null)[] = [head ?? null];
  return commits.map((commit) => {
    const free = lanes.includes(null) ? lanes.indexOf(null) : lanes.length;
    const lane = lanes.includes(commit.id) ? lanes.indexOf(commit.id) : free;
    const isDrawn = (at: number) => lanes[at] !== null && !(at === 0 && lanes[0] === head);
    const above = [...lanes.keys()]
      .filter(isDrawn)
      .map((at): [number, number] => [at, lanes[at] === commit.id ? lane : at]);
    for (const at of lanes.keys()) if (lanes[at] === commit.id) lanes[at] = null;
    lanes[lane] = commit.parent;
    return { lane, above, below: [...lanes.keys()].filter(isDrawn) };
  });
}

function Graph({ step, lanes }: { step: Step; lanes: number }): VNode {
  const x = (lane: number) => (lane + 0.5) * laneWidth;
  return (
    <div style={{ width: `${lanes * laneWidth}px` }}>
      <svg aria-hidden="true">
        {step.above.map(([from, to]) => (
          <line class={`lane${from % 4}`} x1={x(from)} y1="0" x2={x(to)} y2="50%" />
        ))}
        {step.below.map((lane) => (
          <line class={`lane${lane % 4}`} x1={x(lane)} y1="50%" x2={x(lane)} y2="101%" />
        ))}
        <circle class={`lane${step.lane % 4}`} cx={x(step.lane)} cy="50%" r="4" />
      </svg>
    </div>
  );
}

function Changes({ commit }: { commit: Commit }): VNode {
  if (commit.operation === "replace") return <span class="muted">rows only moved</span>;
  const removed = (commit.deleted ?? 0) + (commit.positionDeletes ?? 0);
  return (
    <>
      {Number(commit.added) > 0 && <span class="added">+{count(commit.added)} </span>}
      {removed > 0 && <span class="removed">−{count(removed)} </span>}
      {Number(commit.equalityDeletes) > 0 && (
        <span class="removed">−{count(commit.equalityDeletes)} keys</span>
      )}
      {commit.schemaChanges.length > 0 && <small>{commit.schemaChanges.join(", ")}</small>}
    </>
  );
}

interface Props {
  name: Name;
  query: URLSearchParams;
  act?: (action: Action) => void;
}

function Commits({ name, act, commits }: Props & { commits: Commit[] }): VNode {
  const steps = stepsOf(commits);
  const lanes = 1 + Math.max(...steps.map((step) => step.lane));
  const button = (text: string, action: Action) =>
    act && (
      <button type="button" class="quiet" onClick={() => act(action)}>
        {text}
      </button>
    );
  return (
    <Grid
      label="Commits"
      rows={commits}
      columns={[
        {
          title: <span class="unseen">Graph</span>,
          class: "graph",
          cell: (_, at) => <Graph step={steps[at] as Step} lanes={lanes} />,
        },
        {
          title: "Commit",
          cell: (commit) => (
            <>
              {commit.operation}{" "}
              {commit.refs.map((ref) => (
                <Badge key={ref.name} tone={ref.isBranch ? "accent" : undefined}>
                  {ref.isBranch ? ref.name : `tag ${ref.name}`}
                </Badge>
              ))}
              <small>{commit.id}</small>
            </>
          ),
        },
        { title: "Rows and schema", cell: (commit) => <Changes commit={commit} /> },
        {
          title: "By",
          cell: ({ principal, writer }) =>
            principal ? [principal, <small>{writer}</small>] : writer,
        },
        { title: "When", class: "tight", cell: (commit) => <Time ms={commit.timeMs} /> },
        {
          title: <span class="unseen">Actions</span>,
          class: "tight",
          cell: (commit) => (
            <>
              <a href={linkToName("table", name, "rows", { at: commit.id })}>Rows</a>
              {button("Tag…", { kind: "tag", snapshot: commit.id })}
              {!isHead(commit) && button("Roll back…", { kind: "rollback", snapshot: commit.id })}
            </>
          ),
        },
      ]}
    />
  );
}

export function History(props: Props): VNode {
  const page = Number(props.query.get("page")) || 0;
  const loaded = useApi<{ commits: Commit[]; more: boolean }>(
    `${pathOf("table", props.name)}/history?page=${page}`,
  );
  const link = (to: number) => linkToName("table", props.name, "history", { page: `${to}` });
  return (
    <Await loaded={loaded}>
      {({ commits, more }) => (
        <>
          {commits.length === 0 ? (
            <Empty>There are no commits.</Empty>
          ) : (
            <Commits {...props} commits={commits} />
          )}
          <div class="toolbar">
            {page > 0 && <a href={link(page - 1)}>Newer</a>}
            {more && <a href={link(page + 1)}>Older</a>}
          </div>
        </>
      )}
    </Await>
  );
}
