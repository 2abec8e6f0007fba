// The heap map's panel: the whole heap beside a close-up of single pages.

import "./map.css";

import { blockEnd, blockOf, blockStart, type Layout, type Region } from "../data/layout";
import { notableWaste } from "../data/moment";
import type { Page } from "../page";
import { withTooltip } from "../ui/canvas";
import { button, choice, clickable, fill, h, swatch } from "../ui/dom";
import { formatCount, formatRoundSize } from "../ui/format";
import { cssColour } from "../ui/theme";
import { colouringOf, type Mode } from "./colouring";
import { bandsOf, Geometry } from "./geometry";
import { blockNear, describeAddress, exampleBlock } from "./inspect";
import { MAP_HEIGHT, MapCanvas, type Outline, TALL_ROW } from "./map_canvas";
import type { Scene } from "./raster";

/** Wide enough to show single blocks, and on most machines a page. */
const CLOSE_ROW_BYTES = 4096;
const MODES: [Mode, string][] = [
  ["state", "State"],
  ["site", "Site"],
  ["age", "Age"],
];

class HeapMap {
  private readonly overview: MapCanvas = new MapCanvas({
    gutter: "bands",
    click: (x, y) => this.click(this.overview, x, y),
    moved: () => this.drawSoon(),
  });
  private readonly closeUp: MapCanvas = new MapCanvas({
    gutter: "addresses",
    click: (x, y) => this.click(this.closeUp, x, y),
    moved: () => this.drawSoon(),
  });
  private readonly captions = [h("div", "caption"), h("div", "caption")];
  private readonly whose = h("span", "muted");
  private readonly legend = h("span", "map-legend");
  private readonly note = h("p", "note");
  private readonly panel: HTMLElement;
  private mode: Mode = "state";
  private scene: Scene | null = null;
  /** Why the close-up is where it is. */
  private subject = "";
  private current: Outline | null = null;
  /** The blamed block that the close-up was sent to. */
  private callout: Outline | null = null;
  private replaying = false;
  /** The site that a click in the close-up has chosen, which must not move it. */
  private pickedHere: number | null = null;
  /** What the views were last laid out for. */
  private shown = { heap: "", site: "", regions: [] as Region[] };
  private drawDue = false;

  constructor(private readonly page: Page) {
    const zoom = (factor: number) => (): void => this.overview.zoom(factor, this.focus);
    const modes = MODES.filter(([mode]) => mode !== "age" || !page.recording.inspected);
    this.panel = page.addPanel(
      "map",
      "Heap map",
      choice(modes, this.mode, (mode) => {
        this.mode = mode;
        this.drawSoon();
      }),
      this.whose,
      this.legend,
      h(
        "span",
        "choice",
        button("−", "Zoom out", zoom(1 / 4)),
        button("+", "Zoom in", zoom(4)),
        button("Fit", "Show the whole heap", zoom(0)),
      ),
    );
    const views = [this.overview, this.closeUp];
    this.panel.append(
      h("div", "maps", ...views.flatMap(({ canvas }, index) => [this.captions[index], canvas])),
      this.note,
    );
    this.panel.hidden = true;
    for (const view of views) {
      withTooltip(view.canvas, (x, y) => {
        const at = view.addressAt(x, y);
        return at && this.scene
          ? describeAddress(this.scene, at.region, at.address, 2 * view.pixelBytes, page.names)
          : [];
      });
    }
    page.on(["moment", "site"], () => this.open());
    page.on(["cursor"], () => this.followReplay());
    page.on(["site", "cursor", "look"], () => this.drawSoon());
  }

  private get layout(): Layout | null {
    return this.page.moment?.layout ?? null;
  }

  private get focus(): number | undefined {
    const { rows } = this.closeUp;
    return rows.at(rows.length >> 1)?.pieces[0].from;
  }

  // Newer data of a recording leave the reader where they have scrolled and zoomed to.
  private open(): void {
    const { layout, page, shown } = this;
    this.panel.hidden = !layout;
    this.whose.textContent = page.processLabel;
    if (!layout) return;
    const [heap, site] = [`${page.process?.id}/${layout.place.position}`, page.view.site];
    if (heap !== shown.heap) {
      this.replaying = false;
      this.layOut(layout);
    }
    const isPicked = page.site === null || page.site === this.pickedHere;
    if (heap !== shown.heap || (site !== shown.site && !isPicked)) this.showSite(layout);
    this.shown = { heap, site, regions: layout.regions };
    this.pickedHere = null;
  }

  private layOut({ regions }: Layout): void {
    const { overview, closeUp } = this;
    const bands = bandsOf(regions);
    overview.geometry = overview.whole = Geometry.fitting(bands, MAP_HEIGHT);
    closeUp.geometry = new Geometry(bands, CLOSE_ROW_BYTES, TALL_ROW);
    closeUp.whole = new Geometry(bands, 8 * CLOSE_ROW_BYTES, TALL_ROW);
    this.shown.regions = regions;
  }

  // The selected site, or else the one that is blamed most.
  private showSite(layout: Layout): void {
    const { site, names, moment, explanation } = this.page;
    const block = exampleBlock(layout, site);
    const name = block && names.site(block.site).short;
    const whose = name?.startsWith("blocks of ") ? "one of the" : "a block of";
    this.subject = name ? `around ${whose} ${name}${block.cached ? ": freed, but cached" : ""}` : "";
    const notable = explanation
      ? notableWaste(explanation, moment?.facts.ledger ?? null).map((finding) => finding.site)
      : [];
    const blamed = block && layout.examples.includes(block) && (site !== null || notable.includes(block.site));
    this.callout = blamed ? { ...block, ringed: true, label: block.cached ? `${name} (cached)` : name } : null;
    this.current = null;
    if (block) this.closeUp.show(block.from, MAP_HEIGHT * 0.7);
  }

  private followReplay(): void {
    const { moment, cursor } = this.page;
    if (this.layout && this.layout.regions !== this.shown.regions) this.layOut(this.layout);
    this.replaying ||= cursor.position !== moment?.facts.position;
    const event = this.replaying ? moment?.events[moment.eventAt(cursor.position)] : undefined;
    this.current = event?.block
      ? { from: blockStart(blockOf(event)), to: blockEnd(blockOf(event)), ringed: true }
      : null;
    if (!event?.block) return;
    this.subject = "around the replay’s current block";
    this.callout = null;
    for (const view of [this.overview, this.closeUp]) if (!view.shows(event.address)) view.show(event.address);
  }

  private click(view: MapCanvas, x: number, y: number): void {
    const at = view.addressAt(x, y);
    if (!at || !this.scene) return;
    const block = blockNear(this.scene, at.address, 2 * view.pixelBytes);
    if (view === this.overview) {
      this.subject = "";
      this.callout = null;
      this.closeUp.show(block && block.size < 4 * CLOSE_ROW_BYTES ? block.address : at.address);
      return this.drawSoon();
    }
    this.callout = null;
    this.page.toggleSite((this.pickedHere = block?.site ?? null));
  }

  private drawSoon(): void {
    if (this.drawDue) return;
    this.drawDue = true;
    this.page.run(async () => {
      await new Promise(requestAnimationFrame);
      this.drawDue = false;
      this.draw();
    });
  }

  private draw(): void {
    const { page, layout, overview, closeUp } = this;
    if (!layout || !page.moment) return;
    const { names } = page;
    const colouring = colouringOf(this.mode, page.moment, names);
    const scene = (this.scene = { layout, colouring, site: page.site, time: page.cursor.time });
    const current = [this.callout, this.current].filter((outline) => outline !== null);
    closeUp.draw(scene, names, current);
    const framed = current.length > 0 || overview.geometry.rowBytes <= 2 * CLOSE_ROW_BYTES ? [] : this.closeUpRanges();
    overview.draw(scene, names, [...framed, ...current]);

    const perRow = ({ geometry }: MapCanvas): string =>
      geometry.rowBytes === layout.pageSize ? "a page per row" : `${formatRoundSize(geometry.rowBytes)} per row`;
    const title = overview.geometry === overview.whole ? "Whole heap" : "Zoomed";
    fill(
      this.captions[0],
      h("b", "", title),
      ` ${perRow(overview)} · click for a close-up, double-click to zoom, drag to scroll`,
    );
    fill(this.captions[1], h("b", "", "Close-up"), ` ${[perRow(closeUp), this.subject].filter(Boolean).join(", ")}`);
    this.showLegend(scene);
    this.showNote(layout);
  }

  private closeUpRanges(): Outline[] {
    const ranges: Outline[] = [];
    for (const { from, to } of this.closeUp.rows.flatMap(({ pieces }) => pieces)) {
      const last = ranges.at(-1);
      if (last?.to === from) last.to = to;
      else ranges.push({ from, to, ringed: false });
    }
    return ranges;
  }

  private showLegend({ colouring, site }: Scene): void {
    const entries = colouring.paints
      .filter(({ label }) => label)
      .map((paint) => {
        const entry = swatch(cssColour(paint.colour), paint.label);
        return paint.site === undefined ? entry : clickable(entry, () => this.page.toggleSite(paint.site ?? null));
      });
    const lit = site !== null && swatch(cssColour("lit"), h("b", "", this.page.names.site(site).short));
    this.legend.classList.toggle("dimmed", site !== null);
    fill(this.legend, lit, ...entries, swatch(cssColour("absent"), "not resident"));
  }

  private showNote(layout: Layout): void {
    const { moment, site, cursor } = this.page;
    const all = moment ? moment.facts.liveBlocks + moment.facts.liveObjects : 0;
    const blocks = `${formatCount(layout.blockCount)} of ${formatCount(all)} blocks`;
    fill(
      this.note,
      site !== null &&
        !moment?.hasBlockOf(site) &&
        h("b", "", `No block of ${this.page.names.site(site).short} is live in this heap, so none is lit. `),
      layout.regions.length === 0 && "The heap is empty at this moment. ",
      !layout.complete &&
        `Reduced detail: this file has ${blocks}, those near the last events and the most waste. Elsewhere it has ` +
          `shares of each ${formatRoundSize(layout.cellSize)}. manalyze serve has every block. `,
      !layout.complete &&
        site !== null &&
        !layout.notable.includes(site) &&
        "There, this site is highlighted only where it holds the most bytes. ",
      cursor.position !== layout.place.position &&
        "The replay changes only single blocks; the ledger and the resident pages stay as they were at the selected moment.",
    );
  }
}

export function mountHeapMap(page: Page): void {
  new HeapMap(page);
}
