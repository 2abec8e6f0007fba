// What analyzer/render/report/waits_section.cpp writes, and the colour of each kind of wait.

import type { ColourName } from "../ui/theme";

export interface WaitGroup {
  threads: string;
  kind: string;
  resource: string;
  time: number;
  sentence: string;
  processes: string[];
  peers: string[];
  /** Each with its part of `time`, the largest first. */
  wakers: [string, number][];
  callPaths: [string, number][];
}

export interface ThreadLane {
  name: string;
  tid: number;
  pid: number;
  /** For each slice: percent running, runnable and waiting, and the index of the resource of its longest wait. */
  slices: number[];
}

export interface Waits {
  source: string;
  exact: boolean;
  missing: string[];
  groups: WaitGroup[];
  start: number;
  sliceLength: number;
  threadCount: number;
  lanes: ThreadLane[];
  resources: [kind: string, name: string][];
}

export const STATES: [label: string, colour: ColourName, kinds: string[]][] = [
  ["running", "series-2", ["running"]],
  ["waiting for a CPU", "series-6", ["cpu"]],
  ["lock", "series-5", ["futex", "lock"]],
  ["pipe or socket", "series-0", ["pipe", "socket"]],
  ["epoll or poll", "series-4", ["epoll", "poll"]],
  ["disk", "series-3", ["disk"]],
  ["sleep or other", "other", []],
];

export function colourOfKind(kind: string): ColourName {
  return STATES.find(([, , kinds]) => kinds.includes(kind))?.[1] ?? "other";
}
