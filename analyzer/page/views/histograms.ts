// Allocations by size and by lifetime, with the selected site's share.

import type { Part } from "../data/part";
import type { Page } from "../page";
import { prepare, withTooltip } from "../ui/canvas";
import { choice, fill, h, swatch } from "../ui/dom";
import { counted, formatDuration, formatRoundSize, formatShare, formatSize } from "../ui/format";
import { colour, cssColour } from "../ui/theme";

type Weight = "calls" | "bytes";
type Tally = Record<Weight, number>;

interface Bar {
  label: string;
  range: string;
  all: Tally;
  site: Tally;
}

const HEIGHT = 150;
const NOTHING: Tally = { calls: 0, bytes: 0 };
// As in analyzer/render/report/histograms.h.
const LIFETIME_UNIT = 100e3;

function readBars(usage: Part, table: string, site: number | null, bound: (index: number) => string): Bar[] {
  const rows = usage.rows(table, ["owner", "class", "calls", "bytes"]);
  const totals = rows.filter(({ owner }) => owner === 0);
  const own = rows.filter(({ owner }) => owner - 1 === site);
  const bars: Bar[] = [];
  for (let index = totals.at(0)?.class ?? 0; index <= (totals.at(-1)?.class ?? -1); index++) {
    const [all, ofSite] = [totals, own].map((of) => of.find((row) => row.class === index) ?? NOTHING);
    const range = index === 0 ? `Up to ${bound(0)}` : `Over ${bound(index - 1)}, up to ${bound(index)}`;
    bars.push({ label: `≤ ${bound(index)}`, range, all, site: ofSite });
  }
  return bars;
}

function unfreedBar(sizes: Bar[], lifetimes: Bar[], endedEarly: boolean): Bar {
  const rest = (of: "all" | "site"): Tally => {
    const sum = (bars: Bar[], weight: Weight): number => bars.reduce((total, bar) => total + bar[of][weight], 0);
    const left = (weight: Weight): number => Math.max(0, sum(sizes, weight) - sum(lifetimes, weight));
    return { calls: left("calls"), bytes: left("bytes") };
  };
  const range = endedEarly ? "Still live when the recording ended" : "Never freed";
  return { label: "unfreed", range, all: rest("all"), site: rest("site") };
}

function drawBars(canvas: HTMLCanvasElement, bars: Bar[], weight: Weight): void {
  const context = prepare(canvas, HEIGHT);
  const base = HEIGHT - 18;
  const step = canvas.clientWidth / bars.length;
  const width = Math.min(step - 3, 56);
  const most = Math.max(1, ...bars.map(({ all }) => all[weight]));
  const total = bars.reduce((sum, { all }) => sum + all[weight], 0);
  const heightOf = (tally: Tally): number => (tally[weight] ? Math.max(1.5, ((base - 16) * tally[weight]) / most) : 0);
  context.textAlign = "center";
  context.fillStyle = colour("rule");
  context.fillRect(0, base, canvas.clientWidth, 1);
  bars.forEach((bar, index) => {
    const middle = (index + 0.5) * step;
    for (const [tally, ink] of [
      [bar.all, bar.label === "unfreed" ? "other" : "live"],
      [bar.site, "lit"],
    ] as const) {
      context.fillStyle = colour(ink);
      context.fillRect(middle - width / 2, base, width, -heightOf(tally));
    }
    context.fillStyle = colour("muted");
    if (bar.all[weight] >= total / 100 && step > 24) {
      context.fillText(formatShare(bar.all[weight], total), middle, base - heightOf(bar.all) - 7);
    }
    const half = context.measureText(bar.label).width / 2;
    if ((bars.length - 1 - index) % Math.ceil(72 / step) !== 0) return;
    context.fillText(bar.label, Math.max(half, Math.min(middle, canvas.clientWidth - half)), base + 11);
  });
}

export function mountHistograms(page: Page): void {
  const charts = ["Requested size", "Lifetime"].map((title) => ({ title, canvas: h("canvas"), bars: [] as Bar[] }));
  const legend = h("span", "muted");
  let weight: Weight = "calls";
  const weights: [Weight, string][] = [
    ["calls", "By calls"],
    ["bytes", "By bytes"],
  ];
  const chooser = choice(weights, weight, (chosen) => {
    weight = chosen;
    render();
  });
  const whose = h("span", "muted");
  const figures = h(
    "div",
    "histograms",
    ...charts.map(({ title, canvas }) => h("div", "", h("h3", "", title), canvas)),
  );
  const panel = page.addPanel("histograms", "Histograms", chooser, whose, legend);
  panel.append(figures);
  panel.hidden = true;

  function render(): void {
    const { site } = page;
    const { part: usage, isLeftOut } = page.selection.usage;
    const sizes = readBars(usage, "sizes", site, (index) => formatRoundSize(2 ** index));
    const lifetimes = readBars(usage, "lifetimes", site, (index) => formatDuration(LIFETIME_UNIT * 2 ** index));
    charts[0].bars = sizes;
    charts[1].bars = [...lifetimes, unfreedBar(sizes, lifetimes, page.recording.endedEarly)];
    panel.hidden = page.recording.allocations === 0 || !page.recording.tracesAllocations;
    figures.hidden = sizes.length === 0;
    whose.textContent = page.scopeLabel;
    if (figures.hidden)
      return fill(
        legend,
        isLeftOut ? "Its histograms are not in this file; use manalyze serve." : "It made no allocation.",
      );
    for (const { canvas, bars } of charts) drawBars(canvas, bars, weight);
    const known = sizes.some((bar) => bar.site.calls > 0);
    fill(
      legend,
      site !== null &&
        (known ? swatch(cssColour("lit"), page.names.site(site).short) : "No histogram of this site is stored."),
    );
  }

  const tallyText = ({ calls, bytes }: Tally): string => `${counted(calls, "allocation")}, ${formatSize(bytes)}`;
  for (const chart of charts) {
    withTooltip(chart.canvas, (x) => {
      const bar = chart.bars.at(Math.floor((x / chart.canvas.clientWidth) * chart.bars.length));
      if (!bar) return [];
      return [
        h("b", "", bar.range),
        tallyText(bar.all),
        bar.site.calls > 0 && swatch(cssColour("lit"), tallyText(bar.site)),
      ];
    });
  }
  page.on(["usage", "site", "look"], render);
}
