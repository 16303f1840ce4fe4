// Settings for each client. The catalog's name is quoted as each language needs.

import type { VNode } from "preact";
import { Copyable, Facts, Heading, Links } from "../parts";
import { linkTo } from "../place";
import type { Session } from "./login";

const python = JSON.stringify;
const sql = (text: string): string => `'${text.replaceAll("'", "''")}'`;
const shell = (text: string): string =>
  /^[\w.:/=@-]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`;
// Java reads a file of properties as Latin-1.
const property = (text: string): string =>
  text.replace(/[^!-[\]-~]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`);

function settingsFor(
  uri: string,
  name: string,
  id: string,
): Record<string, [where: string, text: string]> {
  const tokens = `${uri}/v1/oauth/tokens`;
  const credential = `${id}:YOUR_SECRET`;
  const spark = "spark.sql.catalog.lake";
  return {
    PyIceberg: [
      "In Python. For calve's own package, import from calve.catalog.",
      `from pyiceberg.catalog import load_catalog

catalog = load_catalog("lake", **{
    "uri": ${python(uri)},
    "warehouse": ${python(name)},
    "credential": ${python(credential)},
    "oauth2-server-uri": ${python(tokens)},
})
print(catalog.list_namespaces())`,
    ],
    calve: [
      "In a shell.",
      `calve ls --catalog ${shell(uri)} \\
  --set ${shell(`warehouse=${name}`)} \\
  --set ${shell(`credential=${credential}`)}`,
    ],
    DuckDB: [
      "In DuckDB, with its iceberg extension.",
      `CREATE SECRET (TYPE iceberg, CLIENT_ID ${sql(id)}, CLIENT_SECRET 'YOUR_SECRET',
               OAUTH2_SERVER_URI ${sql(tokens)});
ATTACH ${sql(name)} AS lake (TYPE iceberg, ENDPOINT ${sql(uri)});
SHOW ALL TABLES;`,
    ],
    Spark: [
      "In spark-defaults.conf, with Iceberg's Spark runtime on the class path.",
      `${spark}=org.apache.iceberg.spark.SparkCatalog
${spark}.type=rest
${spark}.uri=${uri}
${spark}.warehouse=${property(name)}
${spark}.credential=${credential}
${spark}.oauth2-server-uri=${tokens}
${spark}.header.X-Iceberg-Access-Delegation=vended-credentials`,
    ],
    Trino: [
      "In etc/catalog/lake.properties. For tables on S3, also turn on Trino's S3 file system and iceberg.rest-catalog.vended-credentials-enabled.",
      `connector.name=iceberg
iceberg.catalog.type=rest
iceberg.rest-catalog.uri=${uri}
iceberg.rest-catalog.warehouse=${property(name)}
iceberg.rest-catalog.security=OAUTH2
iceberg.rest-catalog.oauth2.credential=${credential}`,
    ],
  };
}

export function ConnectPage({
  client = "PyIceberg",
  session,
}: {
  client?: string;
  session: Session;
}): VNode {
  const uri = new URL("..", location.href).href.replace(/\/$/, "");
  const hasSecret = !session.isAnonymous && !session.principal.includes(":");
  const id = hasSecret ? session.principal : "YOUR_CLIENT_ID";
  const settings = settingsFor(uri, session.catalog, id);
  const [where, text] = new Map(Object.entries(settings)).get(client) ?? [];
  return (
    <>
      <Heading text="Connect" />
      <div class="card">
        <Facts
          facts={[
            ["Catalog type", "Iceberg REST"],
            ["Catalog URI", uri],
            ["Warehouse", session.catalog],
            ["OAuth2 token URL", `${uri}/v1/oauth/tokens`],
            ["Client id", hasSecret ? id : "Ask an admin for a principal."],
          ]}
        />
      </div>
      <Links
        label="Clients"
        links={Object.keys(settings).map((name) => [
          name,
          linkTo(["connect", name]),
          name === client,
        ])}
      />
      <p class="muted">
        {where} Replace YOUR_SECRET with your secret, which the server does not keep.
      </p>
      {text && <Copyable text={text} />}
    </>
  );
}
