// Flame graphs, with the root at the top.

import { hashOf, isPython, sourceLine } from "../data/names";
import type { Profile } from "../data/profile";
import type { Page } from "../page";
import { fitted, pointIn, prepare, withTooltip } from "../ui/canvas";
import { button, choice, type Content, fill, h, searchBox } from "../ui/dom";
import { counted, formatCount, formatShare } from "../ui/format";
import { colour } from "../ui/theme";
import { buildFlameTree, type FlameNode, matchingWeight, sameNodeIn } from "./flame_tree";

const ROW = 18;

interface Box {
  node: FlameNode;
  x: number;
  width: number;
}

const shadeOf = (name: string): number => (hashOf(name) % 1009) / 1009;

class Flame {
  private readonly canvas = h("canvas");
  private readonly metrics = h("span");
  private readonly status = h("span", "muted flame-status");
  private readonly note = h("p", "note");
  private readonly panel: HTMLElement;
  private inverted = false;
  private search = "";
  private shown: { profile: Profile; root: FlameNode; zoomed: FlameNode } | null = null;
  private boxes: Box[] = [];

  constructor(private readonly page: Page) {
    const invert = button("Invert", "Start from the innermost frames", () => {
      this.inverted = !this.inverted;
      invert.ariaPressed = String(this.inverted);
      this.shown = null;
      this.update();
    });
    const search = searchBox("Search functions", (text) => {
      this.search = text.toLowerCase();
      this.draw();
    });
    this.panel = page.addPanel("flame", "Flame graph", this.metrics, h("span", "spacer"), search, invert);
    this.panel.append(this.status, h("div", "flame", this.canvas), this.note);
    this.panel.hidden = true;

    withTooltip(this.canvas, (x, y) => this.describe(this.nodeAt(x, y)));
    this.canvas.addEventListener("click", (event) => {
      const { x, y } = pointIn(this.canvas, event);
      this.zoomTo(this.nodeAt(x, y));
    });
    page.on(["view"], () => this.update());
    page.on(["site", "look"], () => this.draw());
  }

  private update(): void {
    const { page } = this;
    const { profiles } = page;
    const profile =
      profiles.find(({ metric }) => metric.name === page.view.metric) ?? page.defaultProfile ?? profiles.at(0);
    this.panel.hidden = !profile;
    if (!profile) return;
    const options = profiles.map(({ metric }): [string, string] => [metric.name, metric.title]);
    fill(
      this.metrics,
      choice(options, profile.metric.name, (metric) => page.choose({ metric })),
    );
    if (this.shown?.profile === profile) return;
    const root = buildFlameTree(profile, page.names, this.inverted);
    const kept = this.shown?.profile.metric === profile.metric && sameNodeIn(root, this.shown.zoomed);
    this.shown = { profile, root, zoomed: kept || root };
    this.draw();
  }

  private zoomTo(node: FlameNode | undefined): void {
    if (!node || !this.shown) return;
    this.shown.zoomed = node;
    const site = [...(node.sites ?? [])].sort((one, other) => other[1] - one[1]).at(0)?.[0];
    if (site !== undefined && site !== this.page.site) this.page.toggleSite(site);
    this.draw();
  }

  private nodeAt(x: number, y: number): FlameNode | undefined {
    return this.boxes.find((box) => box.node.depth === Math.floor(y / ROW) && box.x <= x && x < box.x + box.width)
      ?.node;
  }

  private readonly matches = ({ location }: FlameNode): boolean =>
    this.search !== "" && location.function.toLowerCase().includes(this.search);

  private layOut(zoomed: FlameNode, width: number): Box[] {
    const boxes: Box[] = [];
    for (let node = zoomed.parent; node; node = node.parent) boxes.push({ node, x: 0, width });
    const scale = width / Math.max(1, zoomed.weight);
    const place = (node: FlameNode, x: number): void => {
      boxes.push({ node, x, width: node.weight * scale });
      for (const child of [...node.children.values()].sort((one, other) => other.weight - one.weight)) {
        if (child.weight * scale < 0.5) break;
        place(child, x);
        x += child.weight * scale;
      }
    };
    place(zoomed, 0);
    return boxes;
  }

  private draw(): void {
    if (!this.shown || this.panel.hidden) return;
    const { profile, root, zoomed } = this.shown;
    const { metric } = profile;
    this.boxes = this.layOut(zoomed, this.canvas.clientWidth);
    const context = prepare(
      this.canvas,
      ROW * (1 + this.boxes.reduce((most, { node }) => Math.max(most, node.depth), 0)),
    );
    const own = colour(metric.name === "waste" ? "pinned" : metric.sampled ? "series-2" : "live");
    const [library, lit, text, paper] = [colour("other"), colour("lit"), colour("text"), colour("panel")];
    const hasPython = this.boxes.some(({ node }) => isPython(node.location));
    const isMinor = ({ location }: FlameNode): boolean =>
      location.library !== 0 || (hasPython && /^(lib)?python[\d.]/.test(location.module) && !isPython(location));
    for (const { node, x, width } of this.boxes) {
      const marked = this.search ? this.matches(node) : node.sites?.has(this.page.site ?? -1);
      const faint = node.depth < zoomed.depth || this.search !== "";
      context.globalAlpha = marked ? 1 : (faint ? 0.16 : 0.34) + 0.16 * shadeOf(node.location.function);
      context.fillStyle = marked ? lit : isMinor(node) ? library : own;
      context.fillRect(x, node.depth * ROW, Math.max(0.5, width - 1), ROW - 1);
      if (width < 24) continue;
      context.globalAlpha = 1;
      context.fillStyle = marked ? paper : text;
      const full = `${node.location.short}  ${metric.format(node.weight)}`;
      const label =
        context.measureText(full).width < width - 8 ? full : fitted(context, node.location.short, width - 8);
      context.fillText(label, x + 4, (node.depth + 0.5) * ROW);
    }

    const share = (weight: number): string => `${metric.format(weight)} (${formatShare(weight, profile.total)})`;
    const estimated = this.page.recording.sampled && !metric.sampled ? ", estimated from samples" : "";
    const { site, names } = this.page;
    const whose = this.page.labelOf(profile);
    const isAbsent = site !== null && !profile.entries.some((entry) => entry.site === site);
    fill(
      this.status,
      `${metric.meaning}${whose && `, of ${whose}`}${estimated}: ${metric.format(profile.total)}. `,
      isAbsent && h("b", "", `None of it is from ${names.site(site).short}. `),
      zoomed === root
        ? "Click a frame to zoom. "
        : `Zoomed to ${zoomed.location.short}: ${share(zoomed.weight)}; click “all” to return. `,
      this.search !== "" && h("b", "", `Matches: ${share(matchingWeight(root, this.matches))}`),
    );
    const listed = profile.entries.filter(({ stack }) => stack !== 0).length;
    const reduced = `Reduced detail: the heaviest ${formatCount(listed)} of ${counted(profile.stackCount, "stack")} are drawn; the others show only their site.`;
    fill(this.note, listed + 1 < profile.stackCount && reduced);
  }

  private describe(node: FlameNode | undefined): Content[] {
    if (!node || !this.shown) return [];
    const { metric, total } = this.shown.profile;
    return [
      h("code", "", node.location.function),
      h("span", "muted", sourceLine({ ...node.location, line: 0 })),
      h("b", "", `${metric.format(node.weight)} (${formatShare(node.weight, total)})`),
    ];
  }
}

export function mountFlame(page: Page): void {
  new Flame(page);
}
