// A lane for each counter and each column of a probe. Totals are drawn as rates.

import type { Axis } from "../axis";
import type { Part } from "../data/part";
import type { Place } from "../data/types";
import type { Lane, Page } from "../page";
import { type Content, h, titled } from "../ui/dom";
import { formatCompact, formatDuration, formatSize } from "../ui/format";
import { colour } from "../ui/theme";
import { fillArea, rule, scaleLabel, strokeLine, type Vertex } from "./plot";

const HEIGHT = 34;

interface Series {
  name: string;
  source: string;
  unit: string;
  unavailable: string;
  /** What the values leave out or estimate. */
  note: string;
  pid: number;
  cumulative: number;
  reduced: number;
  /** A rate holds from the point before until its own. */
  values: { time: number; value: number }[];
}

function readSeries(part: Part): Series[] {
  const points = part.rows("point", ["time"], ["value"]).map(({ time, value }) => ({ time, value: Number(value) }));
  let next = 0;
  const texts = ["name", "source", "unit", "unavailable", "note"] as const;
  return part.rows("series", ["pid", "cumulative", "reduced", "points"], texts).map((series) => {
    const own = points.slice(next, (next += series.points));
    const rates = own.map(({ time, value }, index) => {
      const before = own[Math.max(0, index - 1)];
      return { time, value: time > before.time ? ((value - before.value) * 1e9) / (time - before.time) : 0 };
    });
    return { ...series, values: series.cumulative ? rates : own };
  });
}

function formatValue({ unit, cumulative }: Series, value: number): string {
  if (unit === "ns") return cumulative ? `${(value / 1e7).toFixed(0)}%` : formatDuration(value);
  const text = unit === "bytes" ? formatSize(value) : `${formatCompact(value)} ${unit}`.trim();
  return cumulative ? `${text}/s` : text;
}

function titleOf({ name, source, pid }: Series): string {
  return (["perf", "program", "samples"].includes(source) ? name : `${source}.${name}`) + (pid ? ` (${pid})` : "");
}

/** The total, and the two that users of top and ps look for first, are always shown. */
function isHeadline({ source, name }: Series): boolean {
  if (source === "service") return name === "total";
  return source === "memory" && (name === "virtual_size" || name === "resident_size");
}

function seriesLane(current: () => Series, folded: boolean): Lane {
  const title = titleOf(current());
  const draw = (context: CanvasRenderingContext2D, axis: Axis): void => {
    const series = current();
    const all = series.values.map(({ time, value }) => ({ x: axis.xOfTime(time), value }));
    const seen = all.filter(({ x }, index) => (all[index + 1]?.x ?? x) >= 0 && (all[index - 1]?.x ?? x) <= axis.width);
    const high = seen.reduce((most, { value }) => Math.max(most, value), 0);
    const low = seen.reduce((least, { value }) => Math.min(least, value), 0);
    const yOf = (value: number): number => HEIGHT - 2 - ((HEIGHT - 7) * (value - low)) / (high - low || 1);
    const steps = seen.flatMap(({ x, value }, index): Vertex[] => {
      const before = seen[Math.max(0, index - 1)];
      return [series.cumulative ? [before.x, yOf(value)] : [x, yOf(before.value)], [x, yOf(value)]];
    });
    if (!series.cumulative && seen.length > 0) steps.push([axis.width, steps[steps.length - 1][1]]);
    rule(context, yOf(0), axis.width);
    fillArea(context, steps, yOf(0), `${colour("series-2")}38`);
    strokeLine(context, steps, colour("series-2"), 1);
    scaleLabel(context, `≤ ${formatValue(series, high)}${series.note && ` (${series.note})`}`, 4, 10);
  };
  const describe = ({ time }: Place): Content[] => {
    const series = current();
    const passed = series.values.filter((point) => point.time <= time).length;
    const point = series.values[series.cumulative ? passed : passed - 1] as Series["values"][0] | undefined;
    return [
      h("b", "", formatDuration(time)),
      `${title}: ${point ? formatValue(series, point.value) : "no value"}`,
      series.reduced > 0 && h("span", "muted", "Reduced detail: nearby points are merged"),
    ];
  };
  return {
    label: titled(title, h("span", "", title)),
    height: HEIGHT,
    draw,
    describe,
    group: isHeadline(current()) ? undefined : current().source,
    folded,
  };
}

export async function addSeriesLanes(page: Page): Promise<void> {
  const { source, axis } = page;
  const part = await source.loadIfThere("series");
  let all = readSeries(part);
  // Beside a heap, what every recording has would push the map out of view.
  const routine = page.recording.tracesAllocations ? ["perf", "memory", "service", "cpu", "io"] : ["cpu", "io"];
  const isIdle = ({ values }: Series): boolean => values.length > 0 && values.every(({ value }) => value === 0);
  const idle = all.filter((series) => isIdle(series) && series.source !== "program");
  if (idle.length > 0) page.notes.push(`Not drawn, because they stay 0: ${idle.map(titleOf).join(", ")}.`);
  all.forEach((series, index) => {
    if (series.values.length > 0 && !idle.includes(series))
      page.addLane(seriesLane(() => all[index], routine.includes(series.source)));
  });
  const missing = all.filter(({ unavailable }) => unavailable);
  page.notes.push(
    ...missing.map(({ source, name, unavailable }) => `${source} ${name} is unavailable: ${unavailable}`),
  );
  if (part.number("series.omitted") > 0 || !source.has("series"))
    page.notes.push("Some counters or probes are left out.");

  if (!source.served || !all.some(({ reduced }) => reduced)) return;
  let loaded = "";
  page.on(["axis"], () => {
    const name = `series/${Math.floor(axis.from.time)}/${Math.ceil(axis.to.time)}`;
    if (name === loaded) return;
    loaded = name;
    page.run(async () => {
      const finer = readSeries(await source.load(name));
      if (name === loaded) all = finer;
      page.announce("lanes");
    });
  });
}
