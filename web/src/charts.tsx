import type { VNode } from "preact";
import { useEffect, useRef } from "preact/hooks";
import uPlot from "uplot";
import { size } from "./format";

const powersOfTwo = Array.from({ length: 60 }, (_, power) => 2 ** power);

/** A value over time, in steps, since a table changes only at a commit. */
export function TimeChart(props: {
  label: string;
  points: [timeMs: number, value: number | null][];
  format: (value: number) => string;
}): VNode {
  const { label, points, format } = props;
  const box = useRef<HTMLDivElement>(null);
  useEffect(() => {
    const element = box.current as HTMLDivElement;
    const colour = (name: string) => () => getComputedStyle(element).getPropertyValue(name);
    const axis = {
      stroke: colour("--muted"),
      grid: { stroke: colour("--line"), width: 1 },
      ticks: { show: false },
    };
    const sorted = points.toSorted(([a], [b]) => a - b);
    const chart = new uPlot(
      {
        width: element.clientWidth,
        height: 200,
        ms: 1,
        scales: { y: { range: (_chart, _least, most) => [0, most * 1.1 || 1] } },
        axes: [
          { ...axis, space: 90 },
          {
            ...axis,
            size: 76,
            ...(format === size && { incrs: powersOfTwo }),
            values: (_chart, values) => values.map(format),
          },
        ],
        series: [
          {},
          {
            label,
            stroke: colour("--accent"),
            fill: colour("--tint"),
            width: 2,
            paths: uPlot.paths.stepped?.({ align: 1 }),
            value: (_chart, value) => (value === null ? "–" : format(value)),
          },
        ],
      },
      [sorted.map(([time]) => time), sorted.map(([, value]) => value)],
      element,
    );
    const observer = new ResizeObserver(() =>
      chart.setSize({ width: element.clientWidth, height: 200 }),
    );
    observer.observe(element);
    return () => {
      observer.disconnect();
      chart.destroy();
    };
  }, [label, points, format]);
  const last = format(points.at(-1)?.[1] ?? 0);
  return <div ref={box} class="chart" role="img" aria-label={`${label} over time, now ${last}`} />;
}

export function Bars(props: {
  bars: [string, number][];
  format: (value: number) => string;
}): VNode {
  const most = Math.max(1, ...props.bars.map(([, value]) => value));
  return (
    <ul class="bars">
      {props.bars.map(([name, value]) => (
        <li key={name}>
          <span title={name}>{name}</span>
          <progress max={most} value={value} aria-hidden="true" />
          <span class="number">{props.format(value)}</span>
        </li>
      ))}
    </ul>
  );
}
