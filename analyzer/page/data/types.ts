// The shapes that analyzer/render/report/page_json.cpp writes. Sizes are bytes, and times nanoseconds.

/** A place in the trace. `position` is the number of events that have happened. */
export interface Place {
  position: number;
  time: number;
}

export interface Process {
  id: number;
  pid: number;
  name: string;
  command: string;
  allocator: string;
  start: Place;
  exit: Place;
  peakRss: number;
  peakLive: number;
  /** Its layout is known only where its heap was read. */
  isRead: boolean;
  whyNoLayout: string;
}

export interface Recording {
  version: string;
  served: boolean;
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
  processes: Process[];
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
  measured: boolean;
  notes: string[];
}

export interface Facts extends Place {
  memory: Memory | null;
  /** What the findings and `unexplained` add up to. */
  explained: number;
  unexplained: number;
  ofOneProcess: boolean;
  liveBytes: number;
  liveBlocks: number;
  ledger: Ledger | null;
  afterTrim: number | null;
  afterPurge: number | null;
  notes: string[];
  findings: Finding[];
}
