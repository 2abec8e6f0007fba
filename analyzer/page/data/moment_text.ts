// Reads and writes a MOMENT as the command line does; see MomentSpec in analyzer/replay/moment.h.

import { formatCount, formatDuration } from "../ui/format";
import type { Place, Recording } from "./types";

/** A time, or a count of events. */
export interface Coordinate {
  axis: keyof Place;
  value: number;
}

// As parse_duration in logformat/support/units.cpp.
const UNITS = new Map(
  Object.entries({
    ns: 1,
    us: 1e3,
    µs: 1e3,
    ms: 1e6,
    "": 1e9,
    s: 1e9,
    sec: 1e9,
    m: 6e10,
    min: 6e10,
    h: 36e11,
    d: 864e11,
  }),
);

export function isName(text: string): boolean {
  return /^(sustained|peak|worst|exit|end|mark:.*)$/.test(text);
}

/** Null unless it is a time or `event:N`. */
export function readCoordinate(text: string): Coordinate | null {
  const event = /^event:\s*(\d+)\s*$/.exec(text);
  if (event) return { axis: "position", value: Number(event[1]) + 1 };
  const time = /^\s*((?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?)\s*(\S*)\s*$/.exec(text.toLowerCase());
  const unit = time && UNITS.get(time[2]);
  return time && unit ? { axis: "time", value: Math.round(Number(time[1]) * unit) } : null;
}

/** Throws what the command line would say, unless it is a time or an event of this recording. */
export function requireCoordinate(text: string, { duration, events }: Recording): Coordinate {
  const read = readCoordinate(text);
  if (!read) {
    throw new Error(
      `'${text}' is not a moment; use sustained, peak, worst, exit, mark:NAME, event:N, or a time such as 1.5s`,
    );
  }
  if (read.axis === "position" && read.value > events) {
    throw new Error(`there is no event ${read.value - 1}: the trace has ${formatCount(events)}, counted from 0`);
  }
  if (read.axis === "time" && read.value > duration) {
    throw new Error(
      `${formatDuration(read.value)} is past the end of the recording, which lasts ${formatDuration(duration)}`,
    );
  }
  return read;
}

export function eventText(position: number): string {
  return `event:${Math.max(0, position - 1)}`;
}

/** Rounded down to the power of ten below `precision`. */
export function timeText(time: number, precision: number): string {
  const decimals = Math.max(0, Math.min(9 - Math.floor(Math.log10(precision)), 9));
  const step = 10 ** (9 - decimals);
  return `${((Math.floor(time / step) * step) / 1e9).toFixed(decimals)}s`;
}
