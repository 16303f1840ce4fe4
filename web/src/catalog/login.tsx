import type { VNode } from "preact";
import { call, send, setToken, useApi } from "../api";
import { Await, Empty, Form, Heading, Problem, Shell } from "../parts";

export interface Session {
  catalog: string;
  principal: string;
  role: "reader" | "writer" | "admin";
  namespaces: string[][];
  isAnonymous: boolean;
  isPersonal: boolean;
  auditDays: number;
}
interface Provider {
  url: string;
  clientId: string;
}

const attemptKey = "calve login";
const redirect = location.origin + location.pathname;

const base64Url = (bytes: Uint8Array): string =>
  btoa(String.fromCharCode(...bytes))
    .replaceAll("+", "-")
    .replaceAll("/", "_")
    .replaceAll("=", "");
const randomText = (): string => base64Url(crypto.getRandomValues(new Uint8Array(32)));

/** Starts OAuth's authorization code flow, with a proof key (PKCE). */
async function goToProvider(provider: Provider): Promise<void> {
  const attempt = { state: randomText(), verifier: randomText(), hash: location.hash };
  sessionStorage.setItem(attemptKey, JSON.stringify(attempt));
  const digest = await crypto.subtle.digest("SHA-256", new TextEncoder().encode(attempt.verifier));
  const url = new URL(provider.url);
  const parameters = {
    response_type: "code",
    scope: "openid profile email",
    client_id: provider.clientId,
    redirect_uri: redirect,
    state: attempt.state,
    code_challenge: base64Url(new Uint8Array(digest)),
    code_challenge_method: "S256",
  };
  for (const [name, value] of Object.entries(parameters)) url.searchParams.set(name, value);
  location.assign(url);
}

/** Takes the code of a one-time link, or of a provider's answer, out of the address and uses it. */
export async function finishLogin(): Promise<void> {
  const answer = new URLSearchParams(location.search);
  let request: object;
  if (location.hash.startsWith("#/link/")) {
    request = { code: location.hash.slice("#/link/".length) };
    location.replace("#/");
  } else if (answer.has("state")) {
    const attempt = JSON.parse(sessionStorage.getItem(attemptKey) ?? "{}");
    sessionStorage.removeItem(attemptKey);
    history.replaceState(null, "", redirect);
    location.replace(attempt.hash || "#/");
    if (attempt.state !== answer.get("state")) throw new Error("That login did not start here.");
    if (answer.has("error")) throw new Error(`The provider has refused: ${answer.get("error")}`);
    request = { code: answer.get("code"), verifier: attempt.verifier, redirect };
  } else {
    return;
  }
  setToken((await call<{ token: string }>("login", request)).token);
}

async function logIn(fields: Record<string, string>): Promise<void> {
  const form = new URLSearchParams({ ...fields, grant_type: "client_credentials" });
  const reply = await (await send("../v1/oauth/tokens", "POST", form)).json();
  if (!reply.access_token) throw new Error(reply.error_description ?? reply.error?.message);
  setToken(reply.access_token);
  if (location.hash === "#/login") location.replace("#/");
  location.reload();
}

export function Login({ error }: { error?: Error }): VNode {
  const ways = useApi<{ isPersonal: boolean; provider?: Provider }>("login");
  return (
    <Shell title="">
      <div class="card login">
        <Heading text="Log in" />
        <Problem error={error} />
        <Await loaded={ways}>
          {({ isPersonal, provider }) =>
            isPersonal ? (
              <Empty>
                Open the link that <code>calve ui</code> has printed. It works once.
              </Empty>
            ) : (
              <>
                {provider && (
                  <Form verb="Log in with single sign-on" run={() => goToProvider(provider)} />
                )}
                <Form verb="Log in" run={logIn}>
                  <label>
                    Client id <input name="client_id" autocomplete="username" required />
                  </label>
                  <label>
                    Secret{" "}
                    <input
                      name="client_secret"
                      type="password"
                      autocomplete="current-password"
                      required
                    />
                  </label>
                </Form>
              </>
            )
          }
        </Await>
      </div>
    </Shell>
  );
}
