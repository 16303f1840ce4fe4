import type { VNode } from "preact";
import { useApi } from "../api";
import { Await, Empty, Grid, Heading, Time } from "../parts";
import { dotted, linkToName, type Name } from "../place";
import type { Session } from "./login";

export interface Change extends Name {
  timeMs: number;
  principal: string;
  action: string;
  detail: string;
}

export function Subject({ change }: { change: Change }): VNode {
  const isGone =
    /^(drop|purge|unregister)/.test(change.action) ||
    (change.detail.startsWith("to ") && change.action === "rename");
  if (isGone || !change.name || change.namespace.length === 0) return <>{dotted(change)}</>;
  return (
    <a href={linkToName(change.action.endsWith("view") ? "view" : "table", change)}>
      {dotted(change)}
    </a>
  );
}

export function ActivityPage({ session }: { session: Session }): VNode {
  return (
    <>
      <Heading text="Activity" />
      <p class="muted">
        The latest changes through this server. It keeps them for {session.auditDays} days, and{" "}
        <code>calve audit</code> lists them all.
      </p>
      <Await loaded={useApi<Change[]>("activity?limit=500")}>
        {(changes) =>
          changes.length === 0 ? (
            <Empty>Nothing has been changed yet.</Empty>
          ) : (
            <Grid
              label="Changes"
              rows={changes}
              columns={[
                { title: "When", class: "tight", cell: (change) => <Time ms={change.timeMs} /> },
                { title: "Who", cell: (change) => change.principal },
                { title: "Did", class: "tight", cell: (change) => change.action },
                { title: "To", cell: (change) => <Subject change={change} /> },
                { title: "Detail", class: "muted", cell: (change) => change.detail },
              ]}
            />
          )
        }
      </Await>
    </>
  );
}
