import type { VNode } from "preact";
import { useApi } from "../api";
import { Bars, TimeChart } from "../charts";
import { compact, count, counted, size } from "../format";
import { Await, Card, Empty } from "../parts";
import { type Name, pathOf } from "../place";

interface Point {
  timeMs: number;
  rows: number | null;
  bytes: number | null;
}
interface Files {
  sizes: number[];
  withDeletes: number;
  partitions: number;
  medianBytes: number;
  largest: { name: string; bytes: number }[];
}

const limitOf = (bucket: number): string => size(65_536 * 4 ** bucket);

function Sizes({ sizes, withDeletes }: Files): VNode {
  const nameOf = (bucket: number) =>
    bucket === sizes.length - 1 ? `${limitOf(bucket - 1)} or more` : `under ${limitOf(bucket)}`;
  return (
    <>
      <Bars bars={sizes.map((files, bucket) => [nameOf(bucket), files])} format={count} />
      {withDeletes > 0 && <p class="muted">Deletes apply to {counted(withDeletes, "file")}.</p>}
    </>
  );
}

function Skew({ largest, partitions, medianBytes }: Files): VNode {
  const [first] = largest;
  if (!first || (partitions === 1 && !first.name))
    return <Empty>The table has no partitions.</Empty>;
  return (
    <>
      <p class="muted">
        {counted(partitions, "partition")}. The largest is{" "}
        {(first.bytes / Math.max(medianBytes, 1)).toFixed(1)} times the median of{" "}
        {size(medianBytes)}.
      </p>
      <Bars bars={largest.map(({ name, bytes }) => [name || "(none)", bytes])} format={size} />
    </>
  );
}

export function Storage({ name }: { name: Name }): VNode {
  const growth = useApi<Point[]>(`${pathOf("table", name)}/growth`);
  const files = useApi<Files>(`${pathOf("table", name)}/files`);
  const chart = (label: string, measure: "rows" | "bytes", format: (value: number) => string) => (
    <Card title={label}>
      <Await loaded={growth}>
        {(points) =>
          points.length < 2 ? (
            <Empty>Growth shows from the second commit on.</Empty>
          ) : (
            <TimeChart
              label={label}
              points={points.map((point) => [point.timeMs, point[measure]])}
              format={format}
            />
          )
        }
      </Await>
    </Card>
  );
  return (
    <div class="pairs">
      {chart("Rows in data files", "rows", compact)}
      {chart("Size", "bytes", size)}
      <Card title="Data files by size">
        <Await loaded={files}>{(value) => <Sizes {...value} />}</Await>
      </Card>
      <Card title="Largest partitions">
        <Await loaded={files}>{(value) => <Skew {...value} />}</Await>
      </Card>
    </div>
  );
}
