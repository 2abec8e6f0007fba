// One process at one moment, with the events around it.

import { type Point, readPoints } from "./history";
import { Layout } from "./layout";
import type { Coordinate } from "./moment_text";
import type { Part } from "./part";
import { type Profile, readProfiles } from "./profile";
import type { Scope } from "./scope";
import type { Explanation, Facts, Finding, Ledger } from "./types";

// As in logformat/log/event.h.
export const ALLOCATE = 0;
export const RELEASE = 1;
export const BRK = 3;
export const MARK = 67;

const EVENT_COLUMNS = [
  ...["position", "time", "kind", "call", "thread", "address", "size", "stack", "site"],
  // If `block` is set, the event made or ended a heap block, which these and the four above describe.
  ...["block", "slack", "header", "born", "owner"],
] as const;

export type TraceEvent = Record<(typeof EVENT_COLUMNS)[number], number> & { text: string };

// As in the summary: less than this is what any process has.
export const NOTABLE = 1024 * 1024;
const BLAMED = ["pins_pages", "blocks_trim", "raised_threshold", "left_holes"];

/** Those that are worth a reader's time. */
export function notableFindings({ findings, explained }: Explanation, ledger: Ledger | null): Finding[] {
  const leastWaste = Math.max(32 * 1024, (ledger?.waste ?? 0) / 50, explained / 1000);
  const least = Math.max(NOTABLE, explained / 50);
  return findings.filter(({ cause, bytes }) => bytes >= (BLAMED.includes(cause) ? leastWaste : least));
}

/** Those among them that blame a line for waste in the heap. */
export function notableWaste(explanation: Explanation, ledger: Ledger | null): Finding[] {
  return notableFindings(explanation, ledger).filter(({ cause }) => BLAMED.includes(cause));
}

export class Moment {
  readonly facts: Facts;
  readonly profiles: Profile[];
  readonly events: TraceEvent[];
  readonly layout: Layout | null;
  /** Its ledger as a point of the timeline, if it has one. */
  readonly point: Point | undefined;
  private readonly ownProfiles: Profile[];

  constructor(facts: Part, map: Part) {
    this.facts = facts.json() as Facts;
    this.profiles = readProfiles(facts);
    this.ownProfiles = this.facts.ownExplanation
      ? [...this.profiles.filter(({ metric }) => metric.ofOneProcess), ...readProfiles(facts, "own.")]
      : this.profiles;
    this.point = readPoints(facts).at(0);
    this.events = facts.rows("event", EVENT_COLUMNS, ["text"]);
    this.layout = map.has("cell.size") ? new Layout(map, this.facts, this.events) : null;
  }

  explanationOf(scope: Scope | null): Explanation {
    return (scope && this.facts.ownExplanation) ?? this.facts.explanation;
  }

  profilesOf(scope: Scope | null): Profile[] {
    return scope ? this.ownProfiles : this.profiles;
  }

  /** Blocks of no size count too, and a file may not list the smallest sites. */
  hasBlockOf(site: number): boolean {
    const live = this.profiles.find(({ metric }) => metric.name === "live");
    if (live?.entries.some((entry) => entry.site === site)) return true;
    let found = false;
    this.layout?.forEachBlock(0, Infinity, (block) => (found ||= block.site === site));
    return found;
  }

  /** Whether --at would give this very heap there: nothing but marks happens to the process in between. */
  isHeapAt({ axis, value }: Coordinate): boolean {
    const changes = this.events.filter(({ kind }) => kind !== MARK);
    const last = changes.filter(({ position }) => position <= this.facts.position).at(-1) ?? this.facts;
    const next = changes.find(({ position }) => position > this.facts.position);
    return last[axis] <= value && (next ? value < next[axis] : value <= this.facts[axis]);
  }

  /** The index of the last event that has happened at `position`, or -1. */
  eventAt(position: number): number {
    return this.events.filter((event) => event.position <= position).length - 1;
  }
}
