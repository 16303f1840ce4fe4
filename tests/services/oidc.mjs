// An OpenID Connect provider, from the certified package oidc-provider.
// Its arguments are the package's directory, a port, and a JSON file of settings.

import { readFileSync } from "node:fs";

const [directory, port, file] = process.argv.slice(2);
const { default: Provider } = await import(`${directory}/lib/index.js`);
const { keys, redirect, roles } = JSON.parse(readFileSync(file));
const machine = (id) => ({
  client_id: id,
  client_secret: "secret",
  grant_types: ["client_credentials"],
  token_endpoint_auth_method: "client_secret_post",
  response_types: [],
  redirect_uris: [],
});

const provider = new Provider(`http://127.0.0.1:${port}`, {
  jwks: { keys },
  clients: [
    ...Object.keys(roles).map(machine),
    { client_id: "console", token_endpoint_auth_method: "none", redirect_uris: [redirect] },
  ],
  claims: { profile: ["roles"] },
  conformIdTokenClaims: false,
  findAccount: (_context, id) => ({ accountId: id, claims: () => ({ sub: id, roles: roles[id] }) }),
  extraTokenClaims: (_context, token) => ({ roles: roles[token.clientId] }),
  features: {
    clientCredentials: { enabled: true },
    resourceIndicators: {
      defaultResource: (_context, client) => (client.clientId in roles ? "urn:lake" : undefined),
      getResourceServerInfo: (_context, audience) => ({
        audience,
        scope: "catalog",
        accessTokenFormat: "jwt",
      }),
    },
  },
});
// Its login page would load a font from another host.
provider.use(async (context, next) => {
  await next();
  if (typeof context.body === "string") context.body = context.body.replace(/@import .*/, "");
});
provider.listen(Number(port), "127.0.0.1");
