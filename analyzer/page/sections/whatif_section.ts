// The last result of `manalyze whatif`: a curve of RSS for each candidate, and the table.

import "./whatif_section.css";

import { leastIndex, max, ticks } from "d3-array";
import type { Place } from "../data/types";
import type { Page } from "../page";
import { prepare, withTooltip } from "../ui/canvas";
import { clickable, type Content, fill, h, swatch, titled } from "../ui/dom";
import { prose } from "../ui/figures";
import { formatCompact, formatCount, formatDuration, formatRoundSize, formatSize } from "../ui/format";
import { colour, type ColourName, cssColour, SERIES_COLOURS } from "../ui/theme";
import { rule, scaleLabel, stepped, strokeLine, type Vertex } from "../views/plot";

interface Candidate {
  name: string;
  status: string;
  problem: string | null;
  baseline: boolean;
  rss_anon: number;
  peak_rss_anon: number;
  allocator_ns: number;
  page_faults: number;
  depends_on_timers: boolean;
  setting: string;
  curve: number[];
}

interface WhatIf {
  moment: Place & { pid: number; name: string };
  pace_label: string;
  verdict: string;
  recorded: { curve: number[] };
  curve_times: number[];
  curve_positions: number[];
  error: { text: string } | null;
  candidates: Candidate[];
  notes: string[];
}

interface Curve {
  name: string;
  values: number[];
  /** Null while it is hidden. No two curves have the same. */
  colour: ColourName | null;
  /** That of the baseline or of the recording, which it has whenever it is shown. */
  ownColour?: ColourName;
}

const HEIGHT = 240;
const TOP = 22;
const BOTTOM = HEIGHT - 20;
const SAME = 64 * 1024;

/** At first only as many as there are colours, and none that would hide the baseline. */
function curvesOf(candidates: Candidate[], baseline?: Candidate): Curve[] {
  const differs = ({ curve }: Candidate): boolean =>
    !baseline || curve.some((value, index) => Math.abs(value - baseline.curve[index]) > baseline.peak_rss_anon / 50);
  const distinct = candidates.filter((candidate) => candidate !== baseline && differs(candidate));
  return candidates.map((candidate): Curve => {
    const [name, values, rank] = [candidate.name, candidate.curve, distinct.indexOf(candidate)];
    if (candidate === baseline) return { name, values, colour: "other", ownColour: "other" };
    return { name, values, colour: rank >= 0 && rank < SERIES_COLOURS ? `series-${rank}` : null };
  });
}

class Chart {
  readonly canvas = h("canvas");
  highlighted: Curve | null = null;

  constructor(
    private readonly page: Page,
    private readonly data: WhatIf,
    private readonly curves: Curve[],
  ) {
    withTooltip(this.canvas, (x) => this.describe(x));
  }

  /** If every colour is taken, the last curve that has one gives it up. */
  toggle(curve: Curve): void {
    const colours = Array.from({ length: SERIES_COLOURS }, (_, rank): ColourName => `series-${rank}`);
    const free = colours.find((name) => this.curves.every((other) => other.colour !== name));
    const wanted = curve.colour ? null : (curve.ownColour ?? free ?? colours[SERIES_COLOURS - 1]);
    for (const other of this.curves) if (other.colour === wanted) other.colour = null;
    curve.colour = wanted;
  }

  draw(): void {
    const context = prepare(this.canvas, HEIGHT);
    const { steps } = this;
    const highest = max(this.curves, ({ values }) => max(values)) || 1;
    const y = (bytes: number): number => BOTTOM - ((BOTTOM - TOP) * bytes) / highest;
    const unit = 1024 ** Math.floor(Math.log2(highest) / 10);
    const levels = ticks(0, highest / unit, 4).map((level) => level * unit);
    for (const level of levels) rule(context, y(level), this.canvas.clientWidth);

    const visible = this.curves.filter((curve) => curve.colour !== null || curve === this.highlighted);
    for (const curve of visible) {
      const vertices = curve.values.map((value, index): Vertex => [this.x(steps[index]), y(value)]);
      context.globalAlpha = this.highlighted && this.highlighted !== curve ? 0.3 : 1;
      context.setLineDash(curve.ownColour === "text" ? [3, 4] : []);
      strokeLine(context, stepped(vertices), colour(curve.colour ?? "lit"), curve.colour === "other" ? 4 : 2);
    }
    context.globalAlpha = 1;
    context.setLineDash([]);
    for (const level of levels.slice(1)) scaleLabel(context, formatRoundSize(level), 4, y(level) - 8);
    for (const step of ticks(steps[0], steps[steps.length - 1], 6)) {
      this.label(context, this.formatStep(step), this.x(step), HEIGHT - 8);
    }
    const moment = this.x(this.data.moment[this.page.axis.kind]);
    context.fillStyle = colour("accent");
    context.fillRect(Math.round(moment), TOP - 6, 1, BOTTOM - TOP + 6);
    this.label(context, this.data.moment.name, moment, 8);
  }

  /** Times or event numbers, as the timeline has them. */
  private get steps(): number[] {
    return this.page.axis.kind === "time" ? this.data.curve_times : this.data.curve_positions;
  }

  private x(step: number): number {
    const { steps } = this;
    return 1 + ((this.canvas.clientWidth - 3) * (step - steps[0])) / (steps[steps.length - 1] - steps[0] || 1);
  }

  private formatStep(step: number): string {
    return this.page.axis.kind === "time" ? formatDuration(step) : `event ${formatCompact(step)}`;
  }

  private label(context: CanvasRenderingContext2D, text: string, centre: number, y: number): void {
    const { width } = context.measureText(text);
    scaleLabel(context, text, Math.max(2, Math.min(centre - width / 2, this.canvas.clientWidth - width - 2)), y);
  }

  private describe(x: number): Content[] {
    const index = leastIndex(this.steps, (step) => Math.abs(this.x(step) - x)) ?? 0;
    const shown = this.curves.filter((curve) => curve.colour).sort((a, b) => b.values[index] - a.values[index]);
    const lines = shown.map(({ name, values, colour: tint }) =>
      h("div", "figure", swatch(cssColour(tint ?? "lit"), name), formatSize(values[index])),
    );
    return [h("b", "", this.formatStep(this.steps[index])), ...lines];
  }
}

function change(candidate: Candidate, baseline?: Candidate): string {
  if (!baseline || candidate === baseline) return baseline ? "baseline" : "";
  const bytes = candidate.rss_anon - baseline.rss_anon;
  return Math.abs(bytes) < SAME ? "same" : `${bytes > 0 ? "+" : "−"}${formatSize(Math.abs(bytes))}`;
}

function row(candidate: Candidate, baseline: Candidate | undefined, { colour: tint }: Curve): HTMLElement {
  const figures = [
    formatSize(candidate.rss_anon),
    change(candidate, baseline),
    formatSize(candidate.peak_rss_anon),
    formatDuration(candidate.allocator_ns),
    formatCount(candidate.page_faults),
  ];
  const name = swatch(tint ? cssColour(tint) : "transparent", candidate.name, candidate.depends_on_timers && " *");
  return h(
    "tr",
    "",
    titled("Show or hide its curve", h("td", "", name)),
    ...figures.map((text) => h("td", "number", text)),
    h("td", "setting", h("code", "", candidate.setting)),
  );
}

function rowsOf(candidates: Candidate[], baseline: Candidate | undefined, curves: Curve[], chart: Chart): HTMLElement {
  const body = h("tbody");
  const highlight = (which: Curve | null): void => {
    chart.highlighted = which;
    chart.draw();
  };
  const render = (): void => {
    const rows = curves.map((curve, index) => {
      const element = row(candidates[index], baseline, curve);
      element.addEventListener(
        "pointermove",
        ({ movementX, movementY }) => (movementX || movementY) && highlight(curve),
      );
      return clickable(element, () => {
        chart.toggle(curve);
        render();
        highlight(null);
      });
    });
    fill(body, ...rows);
  };
  body.addEventListener("pointerleave", () => highlight(null));
  render();
  return body;
}

export function mount(page: Page, data: WhatIf): void {
  const finished = data.candidates.filter(({ status }) => status === "ok");
  const baseline = finished.find((candidate) => candidate.baseline);
  const curves = curvesOf(finished, baseline);
  const recorded: Curve = { name: "recorded", values: data.recorded.curve, colour: "text", ownColour: "text" };
  const beneath = curves.filter((curve) => curve.colour === "other");
  const chart = new Chart(page, data, [...beneath, ...curves.filter((curve) => !beneath.includes(curve)), recorded]);

  const headings = [`RSS at ${data.moment.name}`, "Change", "Peak RSS", "In allocator", "Page faults"];
  const head = h("tr", "", h("th", "", "Candidate"), ...headings.map((text) => h("th", "number", text)));
  head.append(h("th", "", "Setting to use"));
  const rows = rowsOf(finished, baseline, curves, chart);
  const notes = [
    finished.some((candidate) => candidate.depends_on_timers) ? `* ${data.pace_label}` : "",
    data.error?.text ?? "",
    ...data.candidates.map(({ name, problem }) => (problem ? `${name} ${problem}.` : "")),
    ...data.notes,
  ];
  const subject = `RssAnon of process ${data.moment.pid}, replayed against real allocators; the recording is dashed`;
  page
    .addPanel("whatif", "What if", h("span", "muted", subject))
    .append(
      h("p", "verdict", ...prose(data.verdict)),
      chart.canvas,
      h("div", "candidates", h("table", "", h("thead", "", head), rows)),
      ...notes.map((note) => h("p", "note", note)),
    );
  page.on(["look", "axis"], () => chart.draw());
}
