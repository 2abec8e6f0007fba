// A heap's addresses at a moment, as render/report/heap_picture.cpp writes them, and at each listed event near it.

import { bisectRight } from "d3-array";
import type { TraceEvent } from "./moment";
import type { Part } from "./part";
import type { Place } from "./types";

/** The kind of a region that the moment does not have, and that only a block of the replay lies in. */
export const OF_REPLAY = 255;
export const CELL_STATES = ["live", "overhead", "untouched", "pinned", "retained"] as const;

export interface Region {
  start: number;
  size: number;
  kind: number;
  arena: number;
  live: number;
  waste: number;
  resident: number;
  firstCell: number;
}

export interface Block {
  address: number;
  size: number;
  /** Bytes that it takes below and above what was requested. */
  header: number;
  slack: number;
  stack: number;
  site: number;
  thread: number;
  time: number;
}

/** The extent of a block that shows a finding. A cached one is freed, but the allocator holds it. */
export type ExampleBlock = Record<"site" | "stack" | "from" | "to" | "cached", number>;

/** A block that a listed event makes or ends. It is live from position `from` until before `until`. */
interface TransientBlock extends Block {
  from: number;
  until: number;
}

export const blockStart = (block: Block): number => block.address - block.header;
export const blockEnd = (block: Block): number => block.address + block.size + block.slack;

export function blockOf(event: TraceEvent): Block {
  const { address, size, header, slack, stack, site } = event;
  return { address, size, header, slack, stack, site, thread: event.owner, time: event.born };
}

/** Ascending ranges that do not overlap. */
export class Ranges {
  readonly starts: Float64Array;
  readonly ends: Float64Array;

  constructor(part: Part, table: string) {
    this.starts = part.numbers(`${table}.start`);
    this.ends = part.numbers(`${table}.size`).map((size, index) => this.starts[index] + size);
  }

  contains(address: number): boolean {
    return this.starts[bisectRight(this.ends, address)] <= address;
  }

  /** Visits all of a range, in pieces that lie inside or outside. */
  split(from: number, to: number, visit: (from: number, to: number, inside: boolean) => void): void {
    for (let index = bisectRight(this.ends, from); from < to; ) {
      const inside = this.starts[index] <= from;
      const edge = inside ? this.ends[index++] : index < this.starts.length ? this.starts[index] : to;
      visit(from, Math.min(edge, to), inside);
      from = edge;
    }
  }
}

function transientBlocks(events: TraceEvent[]): TransientBlock[] {
  const blocks: TransientBlock[] = [];
  const open = new Map<number, TransientBlock>();
  for (const event of events.filter(({ block }) => block)) {
    const made = open.get(event.address);
    open.delete(event.address);
    if (made) made.until = event.position;
    if (event.kind === 0) {
      const block = { ...blockOf(event), from: event.position, until: Infinity };
      blocks.push(block);
      open.set(event.address, block);
    } else if (!made) {
      blocks.push({ ...blockOf(event), from: 0, until: event.position });
    }
  }
  return blocks.sort((one, other) => one.address - other.address);
}

export class Layout {
  /** With those that the replay's blocks need. It stays the same array while they do not change. */
  regions: Region[] = [];
  readonly cellSize: number;
  readonly pageSize: number;
  /** By cell. The states are in 255ths of it, and `age` in 255ths of the moment's time. */
  readonly cells: Record<(typeof CELL_STATES)[number] | "site" | "present" | "age", Float64Array>;
  /** The sites that the bits of `present` stand for. */
  readonly notable: number[];
  /** In the order of the findings. */
  readonly examples: ExampleBlock[];
  /** Where single blocks are known, and which of those pages are resident. */
  readonly detail: Ranges;
  readonly resident: Ranges;
  readonly complete: boolean;

  private readonly ownRegions = this.regions;
  private readonly shapes: Omit<Block, "address" | "time">[];
  private readonly shapeIds: Float64Array;
  private readonly microseconds: Float64Array;
  private readonly ends: Float64Array;
  private readonly passing: TransientBlock[];
  private changes: { position: number; added: Block[]; addedEnds: number[]; removed: Set<number> };

  constructor(
    part: Part,
    readonly place: Place,
    events: TraceEvent[],
  ) {
    this.cellSize = part.number("cell.size");
    this.pageSize = part.number("page.size");
    let firstCell = 0;
    for (const row of part.rows("region", ["start", "size", "kind", "arena", "live", "waste", "resident"])) {
      this.regions.push({ ...row, firstCell });
      firstCell += Math.ceil(row.size / this.cellSize);
    }
    const names = [...CELL_STATES, "site", "present", "age"];
    this.cells = Object.fromEntries(names.map((name) => [name, part.numbers(`cell.${name}`)])) as Layout["cells"];
    this.notable = [...part.numbers("notable")];
    this.examples = part.rows("telling", ["site", "stack", "from", "to", "cached"]);
    this.detail = new Ranges(part, "detail");
    this.resident = new Ranges(part, "resident");
    this.complete = part.number("complete") !== 0;

    this.shapes = part.rows("shape", ["size", "header", "slack", "stack", "site", "thread"]);
    this.shapeIds = part.numbers("block.shape");
    this.microseconds = part.numbers("block.time");
    let end = 0;
    this.ends = part.numbers("block.gap").map((gap, index) => {
      const shape = this.shapes[this.shapeIds[index]];
      return (end += gap + shape.size + shape.slack);
    });
    this.passing = transientBlocks(events);
    this.changes = { position: place.position, added: [], addedEnds: [], removed: new Set() };
  }

  get blockCount(): number {
    return this.ends.length;
  }

  /** Makes the blocks those after `position` events. */
  moveTo(position: number): void {
    if (position === this.changes.position) return;
    const liveAt = (block: TransientBlock, at: number): boolean => block.from <= at && at < block.until;
    const differing = this.passing.filter((block) => liveAt(block, position) !== liveAt(block, this.place.position));
    const added = differing.filter((block) => liveAt(block, position));
    const removed = new Set(differing.filter((block) => !liveAt(block, position)).map(blockEnd));
    this.changes = { position, added, addedEnds: added.map(blockEnd), removed };
    const more = this.regionsFor(added);
    const extents = (regions: Region[]): string => regions.map(({ start, size }) => `${start}+${size}`).join();
    if (extents(more) === extents(this.regions.slice(this.ownRegions.length))) return;
    this.regions = more.length > 0 ? [...this.ownRegions, ...more] : this.ownRegions;
  }

  /** For the pages of these ascending blocks that were unmapped before the moment, or are mapped after it. */
  private regionsFor(blocks: Block[]): Region[] {
    const regions: Region[] = [];
    const add = (start: number, end: number, block: Block): void => {
      const live = Math.max(0, Math.min(end, block.address + block.size) - Math.max(start, block.address));
      const last = regions.at(-1);
      if (last && start <= last.start + last.size) [last.size, last.live] = [end - last.start, last.live + live];
      else
        regions.push({
          start,
          size: end - start,
          kind: OF_REPLAY,
          arena: 0,
          live,
          waste: 0,
          resident: 0,
          firstCell: 0,
        });
    };
    for (const block of blocks) {
      let from = this.pageFloor(blockStart(block));
      const to = this.pageCeil(blockEnd(block));
      const known = this.ownRegions.filter(({ start, size }) => start < to && from < start + size);
      for (const { start, size } of known.sort((one, other) => one.start - other.start)) {
        if (from < start) add(from, start, block);
        from = start + size;
      }
      if (from < to) add(from, to, block);
    }
    return regions;
  }

  /** The known live blocks that reach into a range, ascending. The object that `visit` gets is used again. */
  forEachBlock(from: number, to: number, visit: (block: Readonly<Block>) => void): void {
    const { added, addedEnds, removed } = this.changes;
    let next = bisectRight(addedEnds, from);
    const visitAddedBelow = (address: number): void => {
      while (next < added.length && blockStart(added[next]) < address) visit(added[next++]);
    };
    const block: Block = { address: 0, size: 0, header: 0, slack: 0, stack: 0, site: 0, thread: 0, time: 0 };
    for (let index = bisectRight(this.ends, from); index < this.ends.length; index++) {
      const shape = this.shapes[this.shapeIds[index]];
      block.address = this.ends[index] - shape.size - shape.slack;
      if (block.address - shape.header >= to) break;
      if (removed.size > 0 && removed.has(this.ends[index])) continue;
      if (next < added.length) visitAddedBelow(block.address - shape.header);
      block.size = shape.size;
      block.header = shape.header;
      block.slack = shape.slack;
      block.stack = shape.stack;
      block.site = shape.site;
      block.thread = shape.thread;
      block.time = this.microseconds[index] * 1000;
      visit(block);
    }
    visitAddedBelow(to);
  }

  blocksIn(from: number, to: number): Block[] {
    const blocks: Block[] = [];
    this.forEachBlock(from, to, (block) => blocks.push({ ...block }));
    return blocks;
  }

  /** Whether the block that a mapped region was made for has been freed by the replay. */
  isUnmapped({ start, size }: Region): boolean {
    return this.changes.removed.has(start + size);
  }

  pageFloor(address: number): number {
    return Math.floor(address / this.pageSize) * this.pageSize;
  }

  pageCeil(address: number): number {
    return Math.ceil(address / this.pageSize) * this.pageSize;
  }

  cellAt(region: Region, address: number): number {
    return region.firstCell + Math.floor((address - region.start) / this.cellSize);
  }
}
