// A process over time.

import type { Coordinate } from "./moment_text";
import type { Part } from "./part";
import type { Place } from "./types";

const POINT_COLUMNS = [
  ...["position", "time", "requested", "rss", "live", "overhead", "pinned", "retained", "other", "measured"],
  ...["free", "fragmentation", "impact"],
] as const;

/** Its three ratios are in units of 1 / RATIO_SCALE. */
export type Point = Record<(typeof POINT_COLUMNS)[number], number>;
export const RATIO_SCALE = 10000;

export const readPoints = (part: Part): Point[] => part.rows("at", POINT_COLUMNS);

/** In bytes. As in analyzer/render/report/typical_points.cpp, which chooses the moments of a file by it. */
export function unlikeness(one: Point, other: Point): number {
  const figures = ({ requested, rss, live, pinned, retained }: Point): number[] => [
    requested,
    rss,
    live,
    pinned + retained,
  ];
  return figures(one).reduce((sum, figure, index) => sum + Math.abs(figure - figures(other)[index]), 0);
}

export interface Brk extends Place {
  old: number;
  new: number;
  site: number;
  needless: number;
}

const readBrks = (part: Part): Brk[] => part.rows("brk", ["position", "time", "old", "new", "site", "needless"]);

/** A moment that the page offers; analyzer/render/report/page_data.h lists the roles. */
export interface Bookmark extends Place {
  roles: string[];
}

const byPosition = (one: Place, other: Place): number => one.position - other.position;

function merged<T extends Place>(known: T[], more: T[]): T[] {
  return [...new Map([...known, ...more].map((item) => [item.position, item])).values()].sort(byPosition);
}

export class History {
  points: Point[];
  brks: Brk[];
  readonly brkCount: number;
  readonly marks: (Place & { name: string })[];
  readonly markCount: number;
  readonly bookmarks: Bookmark[];
  /** The most important. */
  readonly first: Bookmark | undefined;
  /** Of the whole run, without what `refine` adds, so that one address always opens the same moment. */
  readonly outline: Point[];
  private readonly outlineBrks: Brk[];

  constructor(part: Part, isStored: (position: number) => boolean) {
    this.points = this.outline = merged([], readPoints(part));
    this.brks = this.outlineBrks = merged([], readBrks(part));
    this.brkCount = part.number("brk.count");
    this.marks = part.rows("mark", ["position", "time"], ["name"]);
    this.markCount = part.number("mark.count");
    const bookmarks = part.rows("stop", ["position", "time"]).map((place): Bookmark => ({ ...place, roles: [] }));
    for (const { stop, name } of part.rows("role", ["stop"], ["name"])) bookmarks[stop].roles.push(name);
    this.bookmarks = bookmarks.filter((bookmark) => isStored(bookmark.position));
    this.first = this.bookmarks.at(0);
    this.bookmarks.sort(byPosition);
  }

  /** Where the page opens, for this process alone or for all. */
  opening(isAlone: boolean): Bookmark | null {
    const own = isAlone && this.first?.roles[0] === "service";
    return (own ? this.bookmarks.find(({ roles }) => roles.includes("sustained")) : undefined) ?? this.first ?? null;
  }

  /** The point whose values are drawn there. */
  outlineAt({ axis, value }: Coordinate): Point | undefined {
    return this.outline.filter((point) => point[axis] <= value).at(-1);
  }

  /** Adds a zoom's detail and a moment's point, in place of earlier ones: a view must not depend on the way there. */
  refine(detail: Part, moment: Point | undefined): void {
    this.points = merged([...(moment ? [moment] : []), ...readPoints(detail)], this.outline);
    this.brks = merged(this.outlineBrks, readBrks(detail));
  }
}

const ROLE_NAMES: Record<string, string> = {
  service: "sustained (all processes)",
  worst: "most waste",
  peak: "most live",
  impact: "impact peak",
};

export function bookmarkLabel(bookmark: Bookmark): string {
  const roles = bookmark.roles.length > 1 ? bookmark.roles.filter((role) => role !== "chosen") : bookmark.roles;
  const names = roles.map((role) => (role.startsWith("mark:") ? `⚑ ${role.slice(5)}` : (ROLE_NAMES[role] ?? role)));
  return [...new Set(names)].join(" · ");
}
