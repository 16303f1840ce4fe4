import type { VNode } from "preact";
import { type Rows, useApi } from "../api";
import { counted, toCsv } from "../format";
import { Await, Empty, RowsGrid } from "../parts";
import { linkToName, type Name, pathOf } from "../place";
import type { Ref } from "./history";

function download(name: string, result: Rows): void {
  const csv = toCsv([result.columns.map((column) => column.name), ...result.rows]);
  const href = URL.createObjectURL(new Blob([csv], { type: "text/csv" }));
  Object.assign(document.createElement("a"), { href, download: `${name}.csv` }).click();
  URL.revokeObjectURL(href);
}

export function RowsTab({
  name,
  query,
  refs,
}: {
  name: Name;
  query: URLSearchParams;
  refs: Ref[];
}): VNode {
  const { filter = "", at = "", limit = "" } = Object.fromEntries(query);
  const loaded = useApi<Rows>(
    `${pathOf("table", name)}/rows?${new URLSearchParams({ filter, at, limit })}`,
  );
  const apply = (event: Event) => {
    event.preventDefault();
    const fields = Object.fromEntries(new FormData(event.currentTarget as HTMLFormElement));
    location.assign(linkToName("table", name, "rows", fields));
  };
  const choices = refs
    .filter((ref) => ref.name !== "main")
    .map((ref) => [ref.name, `${ref.isBranch ? "Branch" : "Tag"} ${ref.name}`]);
  if (at && !choices.some(([value]) => value === at)) choices.push([at, `Snapshot ${at}`]);
  return (
    <>
      <form class="toolbar" onSubmit={apply}>
        <input
          key={filter}
          name="filter"
          type="search"
          aria-label="Filter"
          placeholder="Filter, such as: total > 100 AND region = 'eu'"
          defaultValue={filter}
        />
        <select
          name="at"
          aria-label="Version"
          value={at}
          onChange={(event) => event.currentTarget.form?.requestSubmit()}
        >
          {[["", "Current version"], ...choices].map(([value, text]) => (
            <option key={value} value={value}>
              {text}
            </option>
          ))}
        </select>
        <button type="submit" class="primary">
          Apply
        </button>
        <a href={linkToName("table", name, "history")}>Choose a snapshot</a>
      </form>
      <Await loaded={loaded}>
        {(result) =>
          result.rows.length === 0 ? (
            <Empty>{filter ? "No row matches the filter." : "The table has no rows."}</Empty>
          ) : (
            <>
              <div class="toolbar">
                <span class="muted grow">
                  {result.more && "The first "}
                  {counted(result.rows.length, "row")}
                </span>
                {result.more && !limit && (
                  <a href={linkToName("table", name, "rows", { filter, at, limit: "1000" })}>
                    Show up to 1,000
                  </a>
                )}
                <button type="button" onClick={() => download(name.name, result)}>
                  Download these as CSV
                </button>
              </div>
              <RowsGrid label="Rows" result={result} typed />
            </>
          )
        }
      </Await>
    </>
  );
}
