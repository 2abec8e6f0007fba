// A lane for each counter and each column of a probe. Totals are drawn as rates.

import type { Axis } from "../axis";
import type { Part } from "../data/part";
import type { Scope } from "../data/scope";
import type { Place } from "../data/types";
import type { Lane, Page } from "../page";
import { type Content, h, titled } from "../ui/dom";
import { formatCompact, formatDuration, formatSize } from "../ui/format";
import { colour } from "../ui/theme";
import { fillArea, rule, scaleLabel, strokeLine, type Vertex } from "./plot";

const HEIGHT = 34;
const HEIGHT_OF_TOTAL = 80;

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

function nameOf({ name, source }: Series): string {
  return ["perf", "program", "samples"].includes(source) ? name : `${source}.${name}`;
}

/** The total, and the two that users of top and ps look for first, are always shown. */
function isHeadline({ source, name }: Series): boolean {
  if (source === "service") return name === "total";
  return source === "memory" && (name === "virtual_size" || name === "resident_size");
}

/** When a level stops being true: at the end of its process, which under --no-trace only its last value tells. */
function endOf({ pid, source, values }: Series, { recording, source: { isUnderWay } }: Page): number {
  const exits = recording.processes.filter((process) => process.pid === pid).map(({ exit }) => exit.time);
  if (pid === 0 || (exits.length === 0 && (source === "program" || isUnderWay))) return recording.duration;
  return Math.max(...exits, values[values.length - 1].time);
}

function seriesLane(page: Page, series: Series, height: number): Lane {
  // Beside a heap, what every recording has would push the map out of view.
  const routine = page.recording.tracesAllocations ? ["perf", "memory", "service", "cpu", "io"] : ["cpu", "io"];
  const whose =
    page.scopeLabel && (series.pid ? `pid ${series.pid}` : page.scope ? "not only this process" : "all processes");
  const title = nameOf(series) + (whose && ` (${whose})`);
  const end = endOf(series, page);
  const draw = (context: CanvasRenderingContext2D, axis: Axis): void => {
    const all = series.values.map(({ time, value }) => ({ x: axis.xOfTime(time), value }));
    const seen = all.filter(({ x }, index) => (all[index + 1]?.x ?? x) >= 0 && (all[index - 1]?.x ?? x) <= axis.width);
    const high = seen.reduce((most, { value }) => Math.max(most, value), 0);
    const low = seen.reduce((least, { value }) => Math.min(least, value), 0);
    const yOf = (value: number): number => height - 2 - ((height - 7) * (value - low)) / (high - low || 1);
    const steps = seen.flatMap(({ x, value }, index): Vertex[] => {
      const before = seen[Math.max(0, index - 1)];
      return [series.cumulative ? [before.x, yOf(value)] : [x, yOf(before.value)], [x, yOf(value)]];
    });
    if (!series.cumulative && seen.length > 0)
      steps.push([Math.min(axis.xOfTime(end), axis.width), steps[steps.length - 1][1]]);
    rule(context, yOf(0), axis.width);
    fillArea(context, steps, yOf(0), `${colour("series-2")}38`);
    strokeLine(context, steps, colour("series-2"), 1);
    scaleLabel(context, `≤ ${formatValue(series, high)}${series.note && ` (${series.note})`}`, 4, 10);
  };
  const describe = ({ time }: Place): Content[] => {
    const passed = series.values.filter((point) => point.time <= time).length;
    const point = series.values[series.cumulative ? passed : passed - 1] as Series["values"][0] | undefined;
    return [
      h("b", "", formatDuration(time)),
      `${title}: ${time > end ? "the process has ended" : point ? formatValue(series, point.value) : "no value"}`,
      series.reduced > 0 && h("span", "muted", "Reduced detail: nearby points are merged"),
    ];
  };
  return {
    label: titled(title, h("span", "", nameOf(series), whose && h("div", "whose", whose))),
    height,
    draw,
    describe,
    group: isHeadline(series) && (series.pid === 0 || page.scope) ? undefined : series.source,
    folded: routine.includes(series.source),
  };
}

/** As `timeline --pid` chooses: a process's own series, and those of the whole recording that it has none of. */
function inScope(all: Series[], scope: Scope | null): Series[] {
  if (!scope) return all;
  const own = new Set(all.filter(({ pid }) => pid === scope.pid).map(nameOf));
  return all.filter((series) => (series.pid === 0 ? !own.has(nameOf(series)) : series.pid === scope.pid));
}

function showSeries(page: Page, part: Part): void {
  const all = inScope(readSeries(part), page.scope);
  const isIdle = ({ values, source }: Series): boolean =>
    source !== "program" && values.every(({ value }) => value === 0);
  const known = all.filter(({ values }) => values.length > 0);
  const idle = new Set(known.filter((series) => isIdle(series) && (page.scope ?? series.pid === 0)).map(nameOf));
  page.notes.set("series", [
    idle.size > 0 ? `Not drawn, because they stay 0: ${[...idle].join(", ")}.` : "",
    ...all.map(({ source, name, unavailable }) => unavailable && `${source} ${name} is unavailable: ${unavailable}`),
    part.number("series.omitted") > 0 || !page.source.has("series") ? "Some counters or probes are left out." : "",
  ]);
  // The heap below it is that of one process, which may be a small or short-lived part of the service.
  const leads = (series: Series): boolean =>
    page.scopeLabel !== "" && !page.scope && nameOf(series) === "service.total";
  const drawn = known.filter((series) => !isIdle(series));
  page.setLanes(
    "total",
    drawn.filter(leads).map((series) => seriesLane(page, series, HEIGHT_OF_TOTAL)),
  );
  page.setLanes(
    "series",
    drawn.filter((series) => !leads(series)).map((series) => seriesLane(page, series, HEIGHT)),
  );
}

export function addSeriesLanes(page: Page): void {
  let turn = 0;
  page.on(["scope", "axis"], () => {
    const { source, axis, view } = page;
    const isZoomed = source.served && (view.from !== "" || view.to !== "");
    const name = isZoomed ? `series/${Math.floor(axis.from.time)}/${Math.ceil(axis.to.time)}` : "series";
    const own = ++turn;
    page.run(async () => {
      const part = await source.loadIfThere(name);
      if (own === turn) showSeries(page, part);
    });
  });
}
