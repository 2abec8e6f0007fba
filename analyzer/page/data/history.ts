// A process over time.

import type { Part } from "./part";
import type { Place } from "./types";

const POINT_COLUMNS = [
  ...["position", "time", "requested", "rss", "live", "overhead", "pinned", "retained", "other", "measured"],
  ...["free", "fragmentation", "impact"],
] as const;

/** Its three ratios are in units of 1 / RATIO_SCALE. */
export type Point = Record<(typeof POINT_COLUMNS)[number], number>;
export const RATIO_SCALE = 10000;

export interface Brk extends Place {
  old: number;
  new: number;
  site: number;
  needless: number;
}

/** A moment that the page offers; analyzer/render/report/page_data.h lists the roles. */
export interface Bookmark extends Place {
  roles: string[];
}

const byPosition = (one: Place, other: Place): number => one.position - other.position;

function merged<T extends Place>(known: T[], more: T[]): T[] {
  return [...new Map([...known, ...more].map((item) => [item.position, item])).values()].sort(byPosition);
}

export class History {
  points: Point[] = [];
  brks: Brk[] = [];
  readonly brkCount: number;
  readonly marks: (Place & { name: string })[];
  readonly markCount: number;
  readonly bookmarks: Bookmark[];
  /** Where the page opens. */
  readonly opening: Bookmark | undefined;

  constructor(part: Part, isStored: (position: number) => boolean) {
    this.refine(part);
    this.brkCount = part.number("brk.count");
    this.marks = part.rows("mark", ["position", "time"], ["name"]);
    this.markCount = part.number("mark.count");
    const bookmarks = part.rows("stop", ["position", "time"]).map((place): Bookmark => ({ ...place, roles: [] }));
    for (const { stop, name } of part.rows("role", ["stop"], ["name"])) bookmarks[stop].roles.push(name);
    this.bookmarks = bookmarks.filter((bookmark) => isStored(bookmark.position));
    this.opening = this.bookmarks.at(0);
    this.bookmarks.sort(byPosition);
  }

  /** Adds the points and brk events of another part. */
  refine(part: Part): void {
    this.points = merged(this.points, part.rows("at", POINT_COLUMNS));
    this.brks = merged(this.brks, part.rows("brk", ["position", "time", "old", "new", "site", "needless"]));
  }
}

const ROLE_NAMES: Record<string, string> = {
  worst: "most waste",
  peak: "most live",
  impact: "impact peak",
};

export function bookmarkLabel(bookmark: Bookmark): string {
  const roles = bookmark.roles.length > 1 ? bookmark.roles.filter((role) => role !== "chosen") : bookmark.roles;
  const names = roles.map((role) => (role.startsWith("mark:") ? `⚑ ${role.slice(5)}` : (ROLE_NAMES[role] ?? role)));
  return [...new Set(names)].join(" · ");
}
