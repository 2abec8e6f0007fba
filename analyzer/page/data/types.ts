// The shapes that analyzer/render/report/page_json.cpp writes. Sizes are bytes, and times nanoseconds.

/** A place in the trace. `position` is the number of events that have happened. */
export interface Place {
  position: number;
  time: number;
}

export interface ProcessPlace extends Place {
  process: number;
}

export interface Process {
  id: number;
  pid: number;
  name: string;
  command: string;
  allocator: string;
  start: ProcessPlace;
  peak: ProcessPlace;
  worst: ProcessPlace;
  exit: ProcessPlace;
  peakRss: number;
  peakLive: number;
  /** Its layout is known only where its heap was read. */
  isRead: boolean;
  whyNoLayout: string;
}

export interface Recording {
  version: string;
  /** The scope is at first that of the first process. */
  opensOneProcess: boolean;
  sections: string[];
  command: string;
  directory: string;
  kernel: string;
  /** Milliseconds since 1970. */
  started: number;
  duration: number;
  events: number;
  exitStatus: number | null;
  sampled: boolean;
  endedEarly: boolean;
  tracesAllocations: boolean;
  inspected: boolean;
  labels: string[];
  notices: string[];
  extras: string[];
  allocations: number;
  allocatedBytes: number;
  peakLive: number;
  unfreedBytes: number;
  processCount: number;
  /** The one that the page opens with comes first. */
  processes: Process[];
  /** Under --no-trace, in place of `processes`. */
  barePids: number[];
  /** For these two, see analyzer/render/report/page_moments.h. */
  named: (ProcessPlace & { text: string })[];
  leads: ProcessPlace[];
}

export interface Ledger {
  rss_anon: number;
  live: number;
  overhead: number;
  pinned: number;
  retained: number;
  other: number;
  untouched: number;
  waste: number;
  measured: boolean;
  other_items: Record<string, number>;
}

export interface Finding {
  site: number;
  stack: number;
  cause: string;
  bytes: number;
  remedy: string;
  overlaps: string[];
  processes: number;
  liveBlocks: number;
  liveBytes: number;
}

/** Of all processes, each page counted once. */
export interface Memory {
  total: number;
  anon: number;
  shared: number;
  file: number;
  swap: number;
  processes: number;
  /** The largest first. */
  shares: { process: number; pss: number; private: number }[];
  measured: boolean;
  notes: string[];
}

/** As in analyzer/render/opening.h. */
export interface Opening {
  subject: string;
  total: number;
  what: string;
  step: string;
  /** The step that is left once replays have tried what they can. */
  stepAfterReplays: string;
  kinds: { name: string; cause: string; bytes: number }[];
}

export interface Explanation {
  opening: Opening | null;
  /** What the findings and `unexplained` add up to. */
  explained: number;
  unexplained: number;
  ofOneProcess: boolean;
  findings: Finding[];
}

export interface Facts extends ProcessPlace {
  memory: Memory | null;
  explanation: Explanation;
  /** Of the moment's process alone, if `explanation` is of several. */
  ownExplanation: Explanation | null;
  liveBytes: number;
  liveBlocks: number;
  /** Of Python. */
  liveObjects: number;
  ledger: Ledger | null;
  afterTrim: number | null;
  afterPurge: number | null;
  notes: string[];
}

export interface Remedy {
  text: string;
  kind: "setting" | "call" | "code";
  saves: number;
  checked: boolean;
  cost: { text: string } | null;
}

/** The last result of `manalyze advise --json`. */
export interface Advice {
  moment: Place & { pid: number; name: string };
  remedies: Remedy[];
  why_unchecked: string | null;
  verdict: string;
  notes: string[];
}

/** What the first panel takes from the sections. */
export interface Sections {
  advice?: Advice;
  leaks?: { moment: ProcessPlace; step: string };
}
