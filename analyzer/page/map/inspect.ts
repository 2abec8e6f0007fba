// What lies at an address, and where a site's blocks do most harm.

import {
  type Block,
  blockEnd,
  blockStart,
  CELL_STATES,
  type Layout,
  OF_REPLAY,
  type Region,
  type ExampleBlock,
} from "../data/layout";
import type { Names } from "../data/names";
import { siteElement, stackElement } from "../ui/code";
import { type Content, h, swatch } from "../ui/dom";
import { formatAddress, formatCount, formatDuration, formatShare, formatSize } from "../ui/format";
import { cssColour } from "../ui/theme";
import { MAPPED } from "./geometry";
import type { Scene } from "./raster";

// How finely events are timed.
const TIME_STEP = 100e3;

/** The block at an address, or the nearest within `reach` bytes. One of the selected site wins. */
export function blockNear({ layout, site }: Scene, address: number, reach: number): Block | undefined {
  const distance = (block: Block): number =>
    Math.max(0, blockStart(block) - address, address + 1 - blockEnd(block)) - (block.site === site ? reach : 0);
  return layout
    .blocksIn(address - reach, address + reach + 1)
    .sort((one, other) => distance(one) - distance(other))
    .at(0);
}

export function describeBlock(block: Block, time: number, names: Names, frames: number): Content[] {
  const size = block.size < 1024 ? "" : ` (${formatCount(block.size)} B)`;
  const age = time - block.time;
  // A block that only a reading found has no time, and its thread is unknown.
  const isRecorded = block.time > 0;
  return [
    h("span", "", h("b", "", `${formatSize(block.size)} block`), `${size} at ${formatAddress(block.address)}`),
    isRecorded &&
      `Age ${age < TIME_STEP ? "< " : ""}${formatDuration(Math.max(TIME_STEP, age))} · thread ${names.thread(block.thread)}`,
    h("span", "muted", "Allocated by"),
    stackElement(names.stack(block.stack, block.site), block.site, frames),
  ];
}

function describeCell(layout: Layout, region: Region, address: number, names: Names): Content[] {
  const cell = layout.cellAt(region, address);
  const { cells } = layout;
  const states = CELL_STATES.filter((state) => cells[state][cell] > 0);
  const start = region.start + (cell - region.firstCell) * layout.cellSize;
  return [
    h("span", "", h("b", "", formatSize(layout.cellSize)), ` from ${formatAddress(start)}`),
    ...states.map((state) =>
      h("span", "figure", swatch(cssColour(state), state), formatShare(cells[state][cell], 255)),
    ),
    states.length === 0 && "Not resident",
    cells.live[cell] + cells.untouched[cell] > 0 && h("span", "", "Mostly ", siteElement(names.site(cells.site[cell]))),
    h("span", "muted", "Reduced detail: this file has no single blocks here"),
  ];
}

function describeFree({ layout }: Scene, address: number, names: Names): Content[] {
  const page = layout.pageFloor(address);
  const where = h("span", "muted", formatAddress(address));
  if (!layout.resident.contains(address)) return [h("b", "", "Free, and not resident"), where];
  const pins = layout.blocksIn(page, page + layout.pageSize);
  if (pins.length === 0) return [h("b", "", "Retained page"), "Resident, without any live block", where];
  const used = pins.reduce(
    (sum, pin) => sum + Math.min(blockEnd(pin), page + layout.pageSize) - Math.max(blockStart(pin), page),
    0,
  );
  const sites = [...new Set(pins.map(({ site }) => site))].slice(0, 5);
  return [
    h("b", "", `${formatSize(layout.pageSize - used)} of this page are free, but pinned by`),
    ...sites.map((site) => siteElement(names.site(site))),
    where,
  ];
}

export function describeAddress(scene: Scene, region: Region, address: number, reach: number, names: Names): Content[] {
  const held = scene.layout.examples.find(
    ({ from, to, cached }) => cached && from - reach <= address && address < to + reach,
  );
  if (held) {
    const stack = stackElement(names.stack(held.stack, held.site), held.site, 10);
    return [
      h("b", "", `${formatSize(held.to - held.from)} freed, but held in the allocator’s cache`),
      "The heap cannot shrink below it",
      stack,
    ];
  }
  const block = blockNear(scene, address, reach);
  if (block) return describeBlock(block, scene.time, names, 10);
  const isDetailed = scene.layout.detail.contains(address);
  if (region.kind === OF_REPLAY || (region.kind === MAPPED && (isDetailed || scene.layout.isUnmapped(region)))) {
    return [h("b", "", "No block at this event"), h("span", "muted", formatAddress(address))];
  }
  if (!isDetailed) return describeCell(scene.layout, region, address, names);
  return describeFree(scene, address, names);
}

/** The block that shows a site's finding; without one, its known block above the largest gap. */
export function exampleBlock(layout: Layout, site: number | null): ExampleBlock | undefined {
  let best = layout.examples.find((block) => site === null || block.site === site);
  if (best) return best;
  let [covered, largest] = [Infinity, -Infinity];
  layout.forEachBlock(0, Infinity, (block) => {
    const [from, to] = [blockStart(block), blockEnd(block)];
    const gap = Math.max(0, Math.min(from - covered, layout.pageSize));
    covered = to;
    if ((site !== null && block.site !== site) || gap <= largest) return;
    [best, largest] = [{ site: block.site, stack: block.stack, from, to, cached: 0 }, gap];
  });
  return best;
}
