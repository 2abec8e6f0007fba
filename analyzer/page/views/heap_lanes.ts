// The lanes of the selected process: named moments, the ledger under RSS, the axis, the ratios and brk events.

import { ticks } from "d3-array";
import type { Axis } from "../axis";
import { type Point, RATIO_SCALE, type Bookmark, bookmarkLabel } from "../data/history";
import type { Place } from "../data/types";
import type { Lane, Page } from "../page";
import { siteElement } from "../ui/code";
import { button, type Content, fill, h, swatch, titled } from "../ui/dom";
import { formatCount, formatDuration, formatEvent, formatRoundSize, formatSize } from "../ui/format";
import { colour, type ColourName, cssColour } from "../ui/theme";
import { LEDGER_LINES } from "./ledger_lines";
import { formatCoordinate } from "./missed";
import { fillArea, rule, scaleLabel, stepped, strokeLine, type Vertex } from "./plot";

const RATIOS = [
  { name: "free", title: "free ratio", ink: "series-2" },
  { name: "fragmentation", title: "fragmentation", ink: "other" },
  { name: "impact", title: "impact score", ink: "lit" },
] as const;

const hasLayout = (page: Page): boolean => page.process?.whyNoLayout === "" && !page.process.isRead;
const when = (place: Place): Content => h("b", "", `${formatDuration(place.time)} · ${formatEvent(place.position)}`);
const figure = (ink: ColourName, name: string, value: string): Content =>
  h("span", "figure", swatch(cssColour(ink), name), value);

// Real buttons, so that the keyboard reaches them. One whose label has no room shrinks to a dot.
function stopsLane(page: Page): Lane {
  const flags = h("div", "flags");
  const rank = (bookmark: Bookmark): number =>
    bookmark.position === page.moment?.facts.position
      ? 0
      : bookmark === page.history.first
        ? 1
        : bookmark.roles[0] === "impact"
          ? 3
          : 2;
  const draw = (context: CanvasRenderingContext2D, axis: Axis): void => {
    if (!flags.isConnected) context.canvas.after(flags);
    const taken: [number, number][] = [];
    const inView = page.history.bookmarks.filter(
      (one) => one.roles.length > 0 && axis.x(one) >= 0 && axis.x(one) <= axis.width + 0.5,
    );
    const buttons = inView.map((bookmark) => {
      const label = bookmarkLabel(bookmark);
      const flag = button(label, `${label} at ${formatDuration(bookmark.time)}`, () => page.chooseBookmark(bookmark));
      return { bookmark, flag };
    });
    fill(flags, ...buttons.map(({ flag }) => flag));
    for (const { bookmark, flag } of buttons.sort((one, other) => rank(one.bookmark) - rank(other.bookmark))) {
      const x = axis.x(bookmark);
      flag.ariaPressed = String(rank(bookmark) === 0);
      // Peaks of the impact score are many and alike.
      const minor = rank(bookmark) === 3 && bookmark.roles.length === 1;
      const width = minor ? 0 : flag.offsetWidth;
      const left = (minor ? [] : [x - width / 2, x - width + 6, x - 6])
        .map((wanted) => Math.max(0, Math.min(wanted, axis.width - width)))
        .find((start) => taken.every(([from, to]) => start >= to + 2 || start + width <= from - 2));
      flag.style.left = `${left ?? x - 4}px`;
      if (left === undefined) {
        flag.className = minor ? "dot impact" : "dot";
        continue;
      }
      taken.push([left, left + width]);
      context.fillStyle = colour("muted");
      context.fillRect(Math.min(Math.floor(x), axis.width - 1), 20, 1, 12);
    }
  };
  return { label: "Peaks and marks", height: 32, draw, shown: () => page.history.bookmarks.length > 0 };
}

function drawMarks(page: Page, context: CanvasRenderingContext2D, height: number): void {
  context.setLineDash([2, 3]);
  for (const mark of page.history.marks) {
    const x = Math.floor(page.axis.x(mark)) + 0.5;
    const line: Vertex[] = [
      [x, 0],
      [x, height],
    ];
    strokeLine(context, line, colour("muted"), 1);
  }
  context.setLineDash([]);
}

function ledgerLane(page: Page): Lane {
  const height = page.recording.tracesAllocations ? 170 : 110;
  const label = h("div", "legend");
  const lines = [...LEDGER_LINES].reverse();
  page.on(["process"], () => {
    const names = hasLayout(page)
      ? lines.map(({ name }) => name)
      : page.recording.tracesAllocations
        ? ["live" as const]
        : [];
    fill(
      label,
      page.processLabel && titled(page.processLabel, h("b", "", `pid ${page.process?.pid}`)),
      h("span", "swatch line", h("i"), "anonymous RSS"),
      ...names.map((name) => swatch(cssColour(name), name)),
    );
  });

  const draw = (context: CanvasRenderingContext2D, axis: Axis): void => {
    const points = axis.visible(page.history.points);
    const top =
      1.06 * points.reduce((most, point) => Math.max(most, point.rss, hasLayout(page) ? 0 : point.requested), 1);
    const yOf = (bytes: number): number => height * (1 - bytes / top);
    const curve = (bytes: (point: Point) => number, of = points): Vertex[] =>
      of.map((point) => [axis.x(point), yOf(bytes(point))]);
    const unit = 1024 ** Math.floor(Math.log2(Math.max(1, top / 2)) / 10);
    const levels = ticks(0, top / unit, 4)
      .slice(1)
      .map((level) => level * unit);
    for (const level of levels) rule(context, yOf(level), axis.width);

    if (hasLayout(page)) {
      lines.forEach(({ name }, index) => {
        const below = lines.slice(index);
        const stacked = curve((point) => below.reduce((sum, line) => sum + point[line.name], 0));
        fillArea(context, stepped(stacked), height, colour(name));
      });
    } else {
      fillArea(context, stepped(curve(({ requested }) => requested)), height, colour("live"));
    }
    const measured = axis.visible(page.history.points.filter((point) => point.measured));
    strokeLine(context, stepped(curve(({ rss }) => rss, hasLayout(page) ? points : measured)), colour("text"), 1.25);
    context.fillStyle = colour("text");
    for (const [x, y] of curve(({ rss }) => rss, measured)) context.fillRect(x - 1.5, y - 1.5, 3, 3);
    drawMarks(page, context, height);
    for (const level of levels) scaleLabel(context, formatRoundSize(level), 4, Math.max(7, yOf(level)));
  };

  const describe = (_: Place, x: number): Content[] => {
    const point = page.axis.latestAt(page.history.points, x);
    if (!point || page.axis.x(page.history.points[page.history.points.length - 1]) < x - 2) return [];
    const mark = page.axis.nearest(page.history.marks, x, 4);
    return [
      when(point),
      mark && `⚑ ${mark.name}`,
      figure("text", "anonymous RSS", formatSize(point.rss)),
      ...(hasLayout(page) ? lines.map(({ name }) => figure(name, name, formatSize(point[name]))) : []),
      !hasLayout(page) && page.recording.tracesAllocations && figure("live", "live", formatSize(point.requested)),
      h(
        "span",
        "muted",
        point.measured ? "Measured" : hasLayout(page) ? "Estimated between samples" : "RSS of the last sample",
      ),
    ];
  };
  return { label, height, draw, describe, shown: () => page.history.points.length > 0 };
}

function rulerLane(page: Page): Lane {
  const draw = (context: CanvasRenderingContext2D, axis: Axis): void => {
    const byTime = axis.kind === "time";
    // An event's number is one less than the position after it.
    const shift = byTime ? 0 : 1;
    const values = ticks(Math.max(0, axis.from[axis.kind] - shift), axis.to[axis.kind] - shift, axis.width / 110);
    const [scale, unit] = axis.to.time >= 2e9 ? [1e9, "s"] : axis.to.time >= 2e6 ? [1e6, "ms"] : [1e3, "µs"];
    context.fillStyle = colour("muted");
    context.fillRect(0, 0, axis.width, 1);
    for (const value of values.filter(Number.isInteger)) {
      const text = byTime ? `${value / scale} ${unit}` : formatCount(value);
      const [x, width] = [axis.xOfValue(value + shift), context.measureText(text).width];
      context.fillText(text, Math.max(0, Math.min(x - width / 2, axis.width - width)), 15);
    }
    context.fillStyle = colour("accent");
    for (const bookmark of page.source.served ? [] : page.history.bookmarks)
      context.fillRect(axis.x(bookmark) - 1, 1, 2, 4);
  };
  const describe = (_: Place, x: number): Content[] => [h("b", "", formatCoordinate(page.axis.coordinateAt(x)))];
  return { label: "", height: 26, draw, describe };
}

function ratiosLane(page: Page): Lane {
  const height = 60;
  const yOf = (ratio: number): number => 4 + (height - 9) * (1 - ratio / RATIO_SCALE);
  const draw = (context: CanvasRenderingContext2D, axis: Axis): void => {
    const points = axis.visible(page.history.points);
    for (const level of [0, RATIO_SCALE]) rule(context, yOf(level), axis.width);
    for (const { name, ink } of RATIOS) {
      context.setLineDash(name === "free" ? [5, 2] : []);
      strokeLine(context, stepped(points.map((point) => [axis.x(point), yOf(point[name])])), colour(ink), 1.25);
    }
    context.fillStyle = colour("lit");
    for (const bookmark of page.history.bookmarks.filter(({ roles }) => roles.includes("impact"))) {
      const point = points.find(({ position }) => position === bookmark.position);
      context.beginPath();
      if (point) context.arc(axis.x(point), yOf(point.impact), 3.5, 0, 2 * Math.PI);
      context.fill();
    }
    scaleLabel(context, "1", 4, 8);
  };
  const describe = (_: Place, x: number): Content[] => {
    const point = page.axis.latestAt(page.history.points, x);
    if (!point) return [];
    return [
      when(point),
      ...RATIOS.map(({ name, title, ink }) => figure(ink, title, (point[name] / RATIO_SCALE).toFixed(3))),
    ];
  };
  const label = h("div", "legend", ...RATIOS.map(({ title, ink }) => swatch(cssColour(ink), title)));
  return { label, height, draw, describe, shown: () => hasLayout(page) };
}

function brkLane(page: Page): Lane {
  const middle = 14;
  const draw = (context: CanvasRenderingContext2D, axis: Axis): void => {
    rule(context, middle, axis.width);
    const [plain, needless] = [colour("other"), colour("pinned")];
    for (const brk of page.history.brks) {
      context.fillStyle = brk.needless ? needless : plain;
      context.fillRect(Math.floor(axis.x(brk)), middle, 1, brk.new < brk.old ? 8 : brk.needless ? -11 : -7);
    }
  };
  const describe = (_: Place, x: number): Content[] => {
    const brk = page.axis.nearest(page.history.brks, x, 8);
    if (!brk) return [];
    const change = `The heap ${brk.new > brk.old ? "grew" : "shrank"} by ${formatSize(Math.abs(brk.new - brk.old))}`;
    return [
      when(brk),
      brk.needless ? `${change}, although enough bytes were free` : change,
      brk.site !== 0 && siteElement(page.names.site(brk.site)),
    ];
  };
  return { label: "brk: grow ▲ shrink ▼", height: 24, draw, describe, shown: () => page.history.brks.length > 0 };
}

export function addHeapLanes(page: Page): void {
  page.setLanes(
    "heap",
    [stopsLane, ledgerLane, rulerLane, ratiosLane, brkLane].map((lane) => lane(page)),
  );
}
