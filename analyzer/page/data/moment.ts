// One process at one moment, with the events around it.

import { Layout } from "./layout";
import type { Part } from "./part";
import { type Profile, readProfiles } from "./profile";
import type { Facts, Finding } from "./types";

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
export function notableFindings({ findings, ledger, explained }: Facts): Finding[] {
  const leastWaste = Math.max(32 * 1024, (ledger?.waste ?? 0) / 50, explained / 1000);
  const least = Math.max(NOTABLE, explained / 50);
  return findings.filter(({ cause, bytes }) => bytes >= (BLAMED.includes(cause) ? leastWaste : least));
}

/** Those among them that blame a line for waste in the heap. */
export function notableWaste(facts: Facts): Finding[] {
  return notableFindings(facts).filter(({ cause }) => BLAMED.includes(cause));
}

export class Moment {
  readonly facts: Facts;
  readonly profiles: Profile[];
  readonly events: TraceEvent[];
  readonly layout: Layout | null;

  constructor(facts: Part, map: Part) {
    this.facts = facts.json() as Facts;
    this.profiles = readProfiles(facts);
    this.events = facts.rows("event", EVENT_COLUMNS, ["text"]);
    this.layout = map.has("cell.size") ? new Layout(map, this.facts, this.events) : null;
  }

  /** The index of the last event that has happened at `position`, or -1. */
  eventAt(position: number): number {
    return this.events.filter((event) => event.position <= position).length - 1;
  }
}
