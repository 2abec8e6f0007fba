// Which processes the page is about: one, as with --pid, or all.

import type { Process, Recording } from "./types";

export interface Scope {
  pid: number;
  /** Null under --no-trace, which knows a process by its pid alone. */
  process: Process | null;
}

/** None if the recording has only one process. */
export function scopesOf({ processes, barePids }: Recording): Scope[] {
  const scopes = [
    ...processes.map((process) => ({ pid: process.pid, process })),
    ...barePids.map((pid) => ({ pid, process: null })),
  ];
  return scopes.length > 1 ? scopes : [];
}

/** "PID", or "PID-ID" where that pid ran several programs. */
export function keyOf(recording: Recording, { pid, process }: Scope): string {
  const isShared = recording.processes.some((other) => other.pid === pid && other !== process);
  return process && isShared ? `${pid}-${process.id}` : `${pid}`;
}

/** Null stands for all processes. */
export function findScope(recording: Recording, key: string): Scope | null {
  const scopes = scopesOf(recording);
  if (key === "all" || scopes.length === 0) return null;
  if (key === "") return recording.opensOneProcess ? scopes[0] : null;
  const found = scopes.find(({ pid, process }) => key === `${pid}` || key === `${pid}-${process?.id}`);
  if (!found) throw new Error(`The trace has no process ${key}.`);
  return found;
}

export function describeScope(scope: Scope | null): string {
  if (!scope) return "all processes";
  return scope.process ? `${scope.process.name} (pid ${scope.pid})` : `pid ${scope.pid}`;
}
