// The status pages of `calve ingest` and `calve sync --follow`, which poll /health.

import type { VNode } from "preact";
import { useEffect, useState } from "preact/hooks";
import { call, hasToken, type Loaded, type Rows, send, setToken, useLoaded } from "./api";
import { TimeChart } from "./charts";
import { compact, count, size } from "./format";
import {
  Await,
  Badge,
  Card,
  Empty,
  Facts,
  Form,
  Grid,
  Heading,
  Problem,
  RowsGrid,
  Shell,
} from "./parts";

interface Route {
  state: string;
  committedRows: number;
  spooledRows: number;
  lagSeconds: number;
  rejectedRows: number;
  deadLetters: number;
  error?: string;
}
interface Mirror {
  state: string;
  rows?: number;
  added?: number;
  removed?: number;
  error?: string;
}
interface Health {
  status?: string;
  state?: string;
  error?: string;
  lagSeconds?: number;
  slotBytes?: number;
  routes?: Record<string, Route>;
  tables?: Record<string, Mirror>;
}
interface Sample {
  timeMs: number;
  health: Health;
}

const pollMs = 2000;
const keptSamples = 150;
const seconds = (value = 0): string => `${value.toFixed(1)} s`;
const sum = (values: number[]): number => values.reduce((a, b) => a + b, 0);

function useSamples(): Loaded<Sample[]> {
  const [state, setState] = useState<Loaded<Sample[]>>({});
  useEffect(() => {
    const poll = async () => {
      try {
        const reply = await send("../health");
        if (reply.status === 403) throw new Error("Open this page by localhost or an IP address.");
        const sample = { timeMs: Date.now(), health: await reply.json() };
        setState(({ value = [] }) => ({ value: [...value.slice(-keptSamples), sample] }));
      } catch (error) {
        setState({ error: error as Error });
      }
      setTimeout(poll, pollMs);
    };
    poll();
  }, []);
  return state;
}

/** Rows a second, each over the ten seconds before, since commits come in bursts. */
function ratesOf(samples: Sample[], total: (health: Health) => number): [number, number][] {
  return samples.slice(1).map((sample, position) => {
    const from = samples[Math.max(0, position - 4)] as Sample;
    const rows = Math.max(0, total(sample.health) - total(from.health));
    return [sample.timeMs, (1000 * rows) / (sample.timeMs - from.timeMs)];
  });
}

const State = ({ state, error }: { state: string; error?: string }): VNode => (
  <>
    <Badge tone={error || state === "failed" ? "bad" : "good"}>{state}</Badge> {error}
  </>
);

function Summary(props: {
  title: string;
  health: Health;
  rates: [number, number][];
  facts: [string, string][];
}): VNode {
  const { health, rates } = props;
  const rate = rates.at(-1)?.[1];
  return (
    <>
      <Heading text={props.title}>
        <Badge tone={health.status === "ok" ? "good" : "bad"}>
          {health.status === "ok" ? "healthy" : "failing"}
        </Badge>
      </Heading>
      <Problem error={health.error ? new Error(health.error) : undefined} />
      <Facts
        large
        facts={[["Rows a second", rate === undefined ? "–" : compact(rate)], ...props.facts]}
      />
      <Card title="Rows committed a second">
        {rates.length > 1 ? (
          <TimeChart label="Rows a second" points={rates} format={compact} />
        ) : (
          <Empty>The chart starts when this page opens.</Empty>
        )}
      </Card>
    </>
  );
}

function DeadLetters({ total }: { total: number }): VNode {
  const letters = useLoaded(`${total}`, () => call<Rows>("dead-letters"));
  return (
    <Card title="Dead letters">
      <Await loaded={letters}>
        {(result) =>
          result.rows.length === 0 ? (
            <Empty>No message has been set aside.</Empty>
          ) : (
            <>
              <RowsGrid label="Dead letters" result={result} />
              <p class="muted">
                {result.more && "These are the first. "}Use <code>calve dead-letter</code> to show,
                replay or drop them.
              </p>
            </>
          )
        }
      </Await>
    </Card>
  );
}

function TokenForm(): VNode {
  const logIn = async ({ token = "" }) => {
    setToken(token);
    location.reload();
  };
  return (
    <div class="card login">
      <Heading text="Ingest" />
      <Form verb="Log in" run={logIn}>
        <Problem error={hasToken() ? new Error("That token is wrong.") : undefined} />
        <label>
          The service's token <input name="token" type="password" required pattern="[ -~]+" />
        </label>
      </Form>
    </div>
  );
}

function Routes({ samples }: { samples: Sample[] }): VNode {
  const { health } = samples.at(-1) as Sample;
  if (!health.routes) return <TokenForm />;
  const all = (of: Health, name: keyof Route) =>
    Object.values(of.routes ?? {}).map((route) => Number(route[name]));
  const rateOf = (name: string) =>
    ratesOf(samples, (each) => each.routes?.[name]?.committedRows ?? 0).at(-1)?.[1] ?? 0;
  const letters = sum(all(health, "deadLetters"));
  return (
    <>
      <Summary
        title="Ingest"
        health={health}
        rates={ratesOf(samples, (each) => sum(all(each, "committedRows")))}
        facts={[
          ["Lag", seconds(Math.max(...all(health, "lagSeconds")))],
          ["Rejects", count(sum(all(health, "rejectedRows")))],
          ["Dead letters", count(letters)],
        ]}
      />
      <Grid
        label="Routes"
        rows={Object.entries(health.routes)}
        columns={[
          { title: "Route", cell: ([name]) => name },
          { title: "State", cell: ([, route]) => <State {...route} /> },
          { title: "Rows a second", class: "number", cell: ([name]) => compact(rateOf(name)) },
          { title: "Committed", class: "number", cell: ([, route]) => count(route.committedRows) },
          { title: "Waiting", class: "number", cell: ([, route]) => count(route.spooledRows) },
          { title: "Lag", class: "number", cell: ([, route]) => seconds(route.lagSeconds) },
          { title: "Rejects", class: "number", cell: ([, route]) => count(route.rejectedRows) },
          { title: "Dead letters", class: "number", cell: ([, route]) => count(route.deadLetters) },
        ]}
      />
      <DeadLetters total={letters} />
    </>
  );
}

function Mirrors({ samples }: { samples: Sample[] }): VNode {
  const { health } = samples.at(-1) as Sample;
  const mirrors = Object.entries(health.tables ?? {});
  const added = (of: Health) => sum(Object.values(of.tables ?? {}).map((each) => each.added ?? 0));
  const facts: [string, string][] = [
    ["Lag", seconds(health.lagSeconds)],
    ["State", health.state ?? ""],
    ["Failed tables", count(mirrors.filter(([, mirror]) => mirror.state === "failed").length)],
  ];
  if (health.slotBytes !== undefined) facts.push(["Log held", size(health.slotBytes)]);
  return (
    <>
      <Summary title="Sync" health={health} rates={ratesOf(samples, added)} facts={facts} />
      {mirrors.length === 0 ? (
        <Empty>No table has been copied yet.</Empty>
      ) : (
        <Grid
          label="Tables"
          rows={mirrors}
          columns={[
            { title: "Table", cell: ([name]) => name },
            { title: "State", cell: ([, mirror]) => <State {...mirror} /> },
            { title: "Rows", class: "number", cell: ([, mirror]) => count(mirror.rows) },
            { title: "Added", class: "number", cell: ([, mirror]) => count(mirror.added) },
            { title: "Removed", class: "number", cell: ([, mirror]) => count(mirror.removed) },
          ]}
        />
      )}
    </>
  );
}

export const IngestStatus = (): VNode => (
  <Shell title="ingest">
    <Await loaded={useSamples()}>{(samples) => <Routes samples={samples} />}</Await>
  </Shell>
);

export const SyncStatus = (): VNode => (
  <Shell title="sync">
    <Await loaded={useSamples()}>{(samples) => <Mirrors samples={samples} />}</Await>
  </Shell>
);
