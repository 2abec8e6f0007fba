// Wraps the heap into rows of equal bytes. Regions that belong together form a band, in which they follow each other
// without the unused addresses between them.

import { bisectRight } from "d3-array";
import { OF_REPLAY, type Region } from "../data/layout";

// As Region::Kind in analyzer/layout/region.h.
const BRK_HEAP = 0;
const THREAD_HEAP = 1;
export const MAPPED = 2;
const PYMALLOC = 4;

const BAND_GAP = 6;
const BAND_LABEL = 28;

export interface Band {
  title: string;
  regions: Region[];
  /** Of each region within the band. */
  offsets: number[];
  size: number;
  live: number;
  waste: number;
}

/** A stretch of one region within a row; `x` is in bytes from the row's start. */
export interface Piece {
  region: Region;
  from: number;
  to: number;
  x: number;
}

export interface Row {
  band: Band;
  y: number;
  pieces: Piece[];
}

function titleOf({ kind, arena }: Region): string {
  if (kind === BRK_HEAP) return "Main arena";
  if (kind === OF_REPLAY) return "At this event";
  if (kind === PYMALLOC) return "Python’s arenas";
  return kind === THREAD_HEAP ? `Arena ${arena}` : kind === MAPPED ? "Mapped blocks" : "Allocator’s pages";
}

export function bandsOf(regions: Region[]): Band[] {
  const bands = new Map<string, Band>();
  for (const region of [...regions].sort((one, other) => one.kind - other.kind || one.arena - other.arena)) {
    const title = titleOf(region);
    const band = bands.get(title) ?? { title, regions: [], offsets: [], size: 0, live: 0, waste: 0 };
    bands.set(title, band);
    band.regions.push(region);
    band.offsets.push(band.size);
    band.size += region.size;
    band.live += region.live;
    band.waste += region.waste;
  }
  return [...bands.values()];
}

export class Geometry {
  readonly tops: number[] = [];
  readonly height: number = 0;

  constructor(
    readonly bands: Band[],
    readonly rowBytes: number,
    readonly rowHeight: number,
  ) {
    for (const band of bands) {
      this.tops.push(this.height);
      this.height += Math.max(BAND_LABEL, Math.ceil(band.size / rowBytes) * rowHeight) + BAND_GAP;
    }
  }

  /** The finest rows with which everything fits, or else each band is as low as it can be. */
  static fitting(bands: Band[], height: number): Geometry {
    const lowest = 9;
    const fits = (geometry: Geometry): boolean =>
      geometry.height <= Math.max(height, bands.length * (BAND_LABEL + BAND_GAP));
    let rowBytes = 1024;
    while (!fits(new Geometry(bands, rowBytes, lowest))) rowBytes *= 2;
    // Arenas are easiest to compare with one row each.
    if (bands.length > 3 && bands.every(({ size }) => size <= 2 * rowBytes)) rowBytes *= 2;
    let rowHeight = 26;
    while (!fits(new Geometry(bands, rowBytes, rowHeight))) rowHeight--;
    return new Geometry(bands, rowBytes, rowHeight);
  }

  /** Those that reach into a range of heights. */
  rows(top: number, bottom: number): Row[] {
    const rows: Row[] = [];
    this.bands.forEach((band, index) => {
      for (let row = Math.max(0, Math.floor((top - this.tops[index]) / this.rowHeight)); ; row++) {
        const y = this.tops[index] + row * this.rowHeight;
        if (y > bottom || row * this.rowBytes >= band.size) break;
        rows.push({ band, y, pieces: this.pieces(band, row * this.rowBytes) });
      }
    });
    return rows;
  }

  /** `x` is in bytes. */
  addressAt(x: number, y: number): { region: Region; address: number } | undefined {
    const piece = this.rows(y, y)
      .at(0)
      ?.pieces.find((one) => one.x <= x && x < one.x + one.to - one.from);
    return piece && { region: piece.region, address: Math.floor(piece.from + x - piece.x) };
  }

  /** The top of an address's row. */
  yOf(address: number): number | undefined {
    for (const [index, band] of this.bands.entries()) {
      const found = band.regions.findIndex(({ start, size }) => start <= address && address < start + size);
      if (found < 0) continue;
      const offset = band.offsets[found] + address - band.regions[found].start;
      return this.tops[index] + Math.floor(offset / this.rowBytes) * this.rowHeight;
    }
    return undefined;
  }

  private pieces({ regions, offsets }: Band, start: number): Piece[] {
    const pieces: Piece[] = [];
    const end = start + this.rowBytes;
    for (let index = bisectRight(offsets, start) - 1; offsets[index] < end; index++) {
      const [region, offset] = [regions[index], offsets[index]];
      const [from, to] = [Math.max(start, offset), Math.min(end, offset + region.size)];
      pieces.push({ region, from: region.start + from - offset, to: region.start + to - offset, x: from - start });
    }
    return pieces;
  }
}
