// Turns one row of the map into pixels. A pixel column that stands for many bytes is a tiny stacked bar of what they
// are, so colours never mix and a page's fill can be read at any zoom.

import { blockEnd, blockStart, type Layout, OF_REPLAY } from "../data/layout";
import { colour, type ColourName } from "../ui/theme";
import { BlockState, type Colouring, LIT } from "./colouring";
import { MAPPED, type Piece } from "./geometry";

// Adding up more blocks than this for one picture would make zooming slow; the cells then say the same.
const MOST_BLOCKS = 500_000;
// A column of so few bytes has one colour.
const SOLID_COLUMN = 48;

export interface Scene {
  layout: Layout;
  colouring: Colouring;
  site: number | null;
  /** Ages are as of this time. */
  time: number;
}

/** As ImageData holds it on a little-endian machine. */
function pixelOf(name: ColourName, strength: number): number {
  const [ink, paper] = [name, "panel" as const].map((one) => parseInt(colour(one).slice(1), 16));
  const channel = (shift: number): number =>
    Math.round(((ink >> shift) & 255) * strength + ((paper >> shift) & 255) * (1 - strength));
  return (255 << 24) | (channel(0) << 16) | (channel(8) << 8) | channel(16);
}

export class Raster {
  private readonly pixels: number[];
  private readonly absent = pixelOf("absent", 1);
  private readonly count: number;
  /** By column and paint: the share of the column. */
  private readonly shares: Float32Array;
  private readonly columnBytes: number;
  private piece = { from: 0, to: 0, origin: 0 };

  constructor(
    private readonly scene: Scene,
    private readonly columns: number,
    rowBytes: number,
  ) {
    const { paints } = scene.colouring;
    this.pixels = paints.map((paint, index) => pixelOf(paint.colour, scene.site === null || index === LIT ? 1 : 0.5));
    this.count = paints.length;
    this.shares = new Float32Array(columns * this.count);
    this.columnBytes = rowBytes / columns;
  }

  /** `image` is `columns` wide. */
  paint(pieces: Piece[], image: ImageData): void {
    this.shares.fill(0);
    for (const piece of pieces) this.measure(piece);
    const last = pieces[pieces.length - 1];
    const used = Math.min(this.columns, Math.ceil((last.x + last.to - last.from) / this.columnBytes));
    const target = new Int32Array(image.data.buffer).fill(0);
    for (let column = 0; column < used; column++) this.stack(column, target, image.height);
    if (this.columnBytes > SOLID_COLUMN) this.raiseLoneBlocks(used, target, image.height);
  }

  private measure(piece: Piece): void {
    const { layout } = this.scene;
    const origin = piece.from - piece.x;
    if (piece.region.kind === OF_REPLAY) {
      this.piece = { from: piece.from, to: piece.to, origin };
      return this.addBlocks(layout.pageFloor(piece.from), layout.pageCeil(piece.to), true, true);
    }
    const tooMany = layout.blockCount > MOST_BLOCKS && this.columnBytes > 256;
    layout.detail.split(piece.from, piece.to, (from, to, detailed) => {
      this.piece = { from, to, origin };
      if (!detailed || tooMany)
        return piece.region.kind === MAPPED && layout.isUnmapped(piece.region)
          ? undefined
          : this.addCells(piece, from, to);
      layout.resident.split(from, to, (start, end, resident) => {
        this.piece = { from: start, to: end, origin };
        this.addBlocks(layout.pageFloor(start), layout.pageCeil(end), resident, piece.region.kind === MAPPED);
      });
    });
  }

  private addCells({ region }: Piece, from: number, to: number): void {
    const { layout, colouring, site: selected } = this.scene;
    const { cells, cellSize } = layout;
    const bit = selected === null ? -1 : layout.notable.indexOf(selected);
    for (let cell = layout.cellAt(region, from); cell <= layout.cellAt(region, to - 1); cell++) {
      const start = region.start + (cell - region.firstCell) * cellSize;
      const add = (paint: number, share: number): void => this.add(start, start + cellSize, paint, share / 255);
      const [site, age] = [cells.site[cell], (cells.age[cell] / 255) * layout.place.time];
      const paintOf = (state: BlockState): number => (site === selected ? LIT : colouring.ofBlock(state, site, age));
      add(paintOf(BlockState.Live), cells.live[cell]);
      add(paintOf(BlockState.Overhead), cells.overhead[cell]);
      add(paintOf(BlockState.Untouched), cells.untouched[cell]);
      add(colouring.pinned, cells.pinned[cell]);
      add(colouring.retained, cells.retained[cell]);
      if (bit >= 0 && (cells.present[cell] >> bit) & 1) add(LIT, 1);
    }
  }

  private addBlocks(from: number, to: number, resident: boolean, mapped: boolean): void {
    const { layout, colouring, site, time } = this.scene;
    const addGap = (start: number, end: number): void => {
      if (!resident || end <= start) return;
      // A mapped block has its pages to itself. One without a block was unmapped during the replay.
      const beside = mapped
        ? Math.min(colouring.ofBlock(BlockState.Overhead, -1, 0), colouring.pinned)
        : colouring.pinned;
      const [first, last] = [layout.pageCeil(start), layout.pageFloor(end)];
      if (first >= last) return this.add(start, end, beside);
      this.add(start, first, beside);
      if (!mapped) this.add(first, last, colouring.retained);
      this.add(last, end, beside);
    };
    let covered = from;
    layout.forEachBlock(from, to, (block) => {
      addGap(covered, blockStart(block));
      covered = blockEnd(block);
      if (block.site === site) return this.add(blockStart(block), covered, LIT);
      const age = time - block.time;
      const body = colouring.ofBlock(resident ? BlockState.Live : BlockState.Untouched, block.site, age);
      const edge = resident ? colouring.ofBlock(BlockState.Overhead, block.site, age) : body;
      this.add(blockStart(block), block.address, edge);
      this.add(block.address, block.address + block.size, body);
      this.add(block.address + block.size, covered, edge);
    });
    addGap(covered, to);
  }

  private add(from: number, to: number, paint: number, share = 1): void {
    const { piece, shares, count } = this;
    const left = (Math.max(from, piece.from) - piece.origin) / this.columnBytes;
    const right = (Math.min(to, piece.to) - piece.origin) / this.columnBytes;
    if (right <= left || share === 0) return;
    for (let column = Math.floor(left); column < right; column++) {
      shares[column * count + paint] += share * (Math.min(right, column + 1) - Math.max(left, column));
    }
  }

  private stack(column: number, target: Int32Array, height: number): void {
    const shares = this.shares.subarray(column * this.count, (column + 1) * this.count);
    let filled = 0;
    const fillTo = (level: number, pixel: number): void => {
      for (; filled < Math.min(level, height); filled++) target[(height - 1 - filled) * this.columns + column] = pixel;
    };
    if (this.columnBytes <= SOLID_COLUMN) {
      const most = Math.max(...shares);
      return fillTo(height, most > 0 ? this.pixels[shares[LIT] > 0.2 ? LIT : shares.indexOf(most)] : this.absent);
    }
    let total = 0;
    shares.forEach((share, paint) => {
      if (share < 1e-6) return;
      // However small, a live block is what keeps its page, so it shows.
      const least =
        paint === LIT ? height * 0.6 : filled === 0 && paint < this.scene.colouring.pinned ? height * 0.12 : 0;
      fillTo(Math.max(Math.round((total += share) * height), Math.ceil(least)), this.pixels[paint]);
    });
    fillTo(height, this.absent);
  }

  // One block in megabytes of free space can be the cause of it all, and must not be a speck.
  private raiseLoneBlocks(used: number, target: Int32Array, height: number): void {
    const clearing = Math.round(12 * devicePixelRatio);
    const widest = Math.round(3 * devicePixelRatio);
    for (const paints of [this.scene.colouring.pinned, LIT + 1]) {
      const paintAt = (column: number): number =>
        this.shares.subarray(column * this.count, column * this.count + paints).findIndex((share) => share > 1e-6);
      const taken = Array.from({ length: used }, (_, column) => column).filter((column) => paintAt(column) >= 0);
      for (let first = 0, last = 0; first < taken.length; first = ++last) {
        while (taken[last + 1] - taken[last] <= clearing) last++;
        if (taken[last] - taken[first] >= widest) continue;
        const left = Math.max(0, Math.min(taken[first] - 1, this.columns - widest));
        for (let line = 0; line < height; line++) {
          target.fill(
            this.pixels[paintAt(taken[first])],
            line * this.columns + left,
            line * this.columns + left + widest,
          );
        }
      }
    }
  }
}
