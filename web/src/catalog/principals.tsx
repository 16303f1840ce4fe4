import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { call, useLoaded } from "../api";
import { Await, Badge, Confirm, Copyable, Grid, Heading } from "../parts";
import type { Session } from "./login";

interface Principal {
  name: string;
  role: string;
  namespaces: string[][];
}
interface Action {
  verb: "Add" | "Rotate" | "Remove";
  name: string;
}

const rights = {
  reader: "may read tables and views",
  writer: "may also create, change and drop them",
  admin: "may also drop namespaces and, unless limited to some, manage principals",
};

const NewPrincipal = (): VNode => (
  <>
    <label>
      Name <input name="name" required autocomplete="off" />
    </label>
    <fieldset>
      <legend>Role</legend>
      {Object.entries(rights).map(([role, text]) => (
        <label key={role} class="choice">
          <input type="radio" name="role" value={role} defaultChecked={role === "reader"} />
          <span>
            {role} <span class="muted">{text}</span>
          </span>
        </label>
      ))}
    </fieldset>
    <label>
      Namespaces, one on each line <textarea name="namespaces" rows={2} placeholder="All of them" />
    </label>
  </>
);

function Dialog({
  action,
  isOwn,
  close,
}: {
  action: Action;
  isOwn: boolean;
  close: () => void;
}): VNode {
  const [shown, setShown] = useState<{ name: string; secret: string; rights?: string }>();
  const path = `principals/${encodeURIComponent(action.name)}`;
  const run = async ({ name = action.name, role, namespaces = "" }: Record<string, string>) => {
    if (action.verb === "Remove") return call(path, undefined, "DELETE").then(close);
    const lines = namespaces
      .split(namespaces.includes('"') ? "\n" : /[\n,]/)
      .map((line) => line.trim())
      .filter(Boolean);
    const target = action.verb === "Add" ? "principals" : `${path}/rotate`;
    const reply = await call<{ secret: string }>(target, { name, role, namespaces: lines });
    setShown({ name, ...reply });
  };
  const title = shown
    ? `The secret of ${shown.name}`
    : `${action.verb} ${action.name || "a principal"}`;
  return (
    <Confirm
      title={title}
      verb={shown ? undefined : action.verb}
      dangerous={action.verb !== "Add"}
      run={run}
      close={close}
    >
      {shown ? (
        <>
          <p>
            {shown.rights && `It is now a ${shown.rights}. `.replace("a admin", "an admin")}Copy the
            secret now. The server keeps only its hash, and cannot show it again.
          </p>
          <Copyable text={shown.secret} />
        </>
      ) : action.verb === "Add" ? (
        <NewPrincipal />
      ) : (
        <p>
          Its secret and its tokens stop working at once
          {action.verb === "Rotate" && ", and it gets a new secret"}.
          {isOwn && " This is your own login, so you will be logged out."}
        </p>
      )}
    </Confirm>
  );
}

export function PrincipalsPage({ session }: { session: Session }): VNode {
  const [action, setAction] = useState<Action>();
  const [version, setVersion] = useState(0);
  const loaded = useLoaded(`${version}`, () => call<Principal[]>("principals"));
  const close = () => {
    setAction(undefined);
    setVersion(version + 1);
  };
  const button = (verb: Action["verb"], name: string) => (
    <button
      type="button"
      class="quiet"
      aria-label={`${verb} ${name}`}
      onClick={() => setAction({ verb, name })}
    >
      {verb}…
    </button>
  );
  return (
    <>
      <Heading text="Principals">
        <span class="grow" />
        <button
          type="button"
          class="primary"
          hidden={!loaded.value}
          onClick={() => setAction({ verb: "Add", name: "" })}
        >
          Add a principal…
        </button>
      </Heading>
      <Await loaded={loaded}>
        {(principals) => (
          <Grid
            label="Principals"
            rows={principals}
            columns={[
              { title: "Name", class: "name", cell: ({ name }) => name },
              { title: "Role", cell: ({ role }) => <Badge>{role}</Badge> },
              {
                title: "Namespaces",
                cell: ({ namespaces }) =>
                  namespaces.map((levels) => levels.join(".")).join(", ") || "All",
              },
              {
                title: <span class="unseen">Actions</span>,
                class: "number",
                cell: ({ name }) => [button("Rotate", name), button("Remove", name)],
              },
            ]}
          />
        )}
      </Await>
      {action && <Dialog action={action} isOwn={action.name === session.principal} close={close} />}
    </>
  );
}
