import type { VNode } from "preact";
import { useEffect, useState } from "preact/hooks";
import { ApiError, call, loggedOut, logOut, useLoaded } from "../api";
import { Await, Badge, Empty, Heading, Links, Shell } from "../parts";
import { keyOf, nameIn, type Place, usePlace } from "../place";
import { ActivityPage } from "./activity";
import { ConnectPage } from "./connect";
import { finishLogin, Login, type Session } from "./login";
import { PrincipalsPage } from "./principals";
import { TablePage, ViewPage } from "./table";
import { TablesPage } from "./tables";

function Page({ place, session }: { place: Place; session: Session }): VNode {
  const name = nameIn(place.parts);
  switch (place.parts[0]) {
    case "":
      return <TablesPage query={place.query} session={session} />;
    case "table":
      return <TablePage key={keyOf(name)} name={name} place={place} session={session} />;
    case "view":
      return <ViewPage name={name} />;
    case "activity":
      return <ActivityPage session={session} />;
    case "connect":
      return <ConnectPage client={place.parts[1]} session={session} />;
    case "principals":
      return <PrincipalsPage session={session} />;
    default:
      return (
        <>
          <Heading text="Not found" />
          <Empty>
            There is no such page. <a href="#/">See the tables.</a>
          </Empty>
        </>
      );
  }
}

function Bar({ page, session }: { page?: string; session: Session }): VNode | null {
  if (session.isPersonal) return null;
  const pages = ["Activity", "Connect"];
  if (session.role === "admin" && session.namespaces.length === 0 && !session.isAnonymous)
    pages.push("Principals");
  const link = (text: string): [string, string, boolean] => [
    text,
    `#/${text.toLowerCase()}`,
    page === text.toLowerCase(),
  ];
  return (
    <>
      <Links
        label="Pages"
        links={[
          ["Tables", "#/", page === "" || page === "table" || page === "view"],
          ...pages.map(link),
        ]}
      />
      <div class="user">
        {session.principal} <Badge>{session.role}</Badge>
        {session.isAnonymous ? (
          <a href="#/login">Log in</a>
        ) : (
          <button type="button" onClick={logOut}>
            Log out
          </button>
        )}
      </div>
    </>
  );
}

export function CatalogApp(): VNode {
  const place = usePlace();
  const [logins, setLogins] = useState(0);
  useEffect(() => addEventListener(loggedOut, () => setLogins((count) => count + 1)), []);
  const isLink = place.parts[0] === "link";
  // A link may be pasted into a tab that has the page open already.
  useEffect(() => {
    if (isLink && location.hash.startsWith("#/link/")) location.reload();
  }, [isLink]);
  const [loginError, setLoginError] = useState<Error>();
  const [finished] = useState(() => finishLogin().catch(setLoginError));
  const session = useLoaded(`${logins}`, () => finished.then(() => call<Session>("session")));
  const needsLogin = session.error instanceof ApiError && session.error.status === 401;
  if (session.error || place.parts[0] === "login")
    return <Login error={loginError ?? (needsLogin ? undefined : session.error)} />;
  return (
    <Await loaded={session}>
      {(value) => (
        <Shell
          title={value.isPersonal ? "" : value.catalog}
          bar={<Bar page={place.parts[0]} session={value} />}
        >
          <Page place={place} session={value} />
        </Shell>
      )}
    </Await>
  );
}
