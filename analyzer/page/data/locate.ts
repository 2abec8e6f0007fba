// Turns a MOMENT into a heap that can be opened. The server answers as it would for --at. A file has that answer for
// each name, and of the heaps only some, so it may have to open another.

import { least } from "d3-array";
import { type Bookmark, type History, unlikeness } from "./history";
import { Moment } from "./moment";
import { type Coordinate, isName, requireCoordinate } from "./moment_text";
import { Part } from "./part";
import type { Scope } from "./scope";
import type { Source } from "./source";
import type { Place, Process, ProcessPlace, Recording } from "./types";

export interface Located {
  /** Null in a trace without a process. */
  process: Process | null;
  /** Null where the trace says nothing of blocks. */
  opened: Place | null;
  /** What was asked for, if `opened` is another heap. */
  missed: Coordinate | null;
}

type HistoryOf = (process: Process) => Promise<History>;

function processWith({ processes }: Recording, id: number): Process {
  const process = processes.find((other) => other.id === id);
  if (!process) throw new Error("That moment is of a process that is not in this file; use manalyze serve.");
  return process;
}

function findMark({ named }: Recording, text: string, scope: Scope | null): ProcessPlace | undefined {
  const marks = named.filter((mark) => mark.text.replace(/#\d+$/, "") === text);
  const own = marks.filter((mark) => mark.process === scope?.process?.id);
  return own.at(-1) ?? marks.at(-1) ?? named.find((mark) => mark.text === text);
}

/** Where a name leads, as far as the tables of the page tell. `history` is that of the scope's process. */
export function findName(
  recording: Recording,
  text: string,
  scope: Scope | null,
  history?: History,
): ProcessPlace | undefined {
  const name = text === "end" ? "exit" : text;
  const process = scope?.process;
  const within = (place?: Place): ProcessPlace | undefined =>
    place && process ? { ...place, process: process.id } : undefined;
  if (name.startsWith("mark:")) return within(findMark(recording, name, scope)) ?? findMark(recording, name, scope);
  if (!process) return recording.named.find((moment) => moment.text === name);
  if (name === "sustained") return within(history?.bookmarks.find(({ roles }) => roles.includes(name)) ?? process.peak);
  if (name === "worst") return process.whyNoLayout ? undefined : process.worst;
  return name === "peak" ? process.peak : process.exit;
}

/** The process that a time or an event means where none is chosen. */
export function leaderAt({ leads }: Recording, { axis, value }: Coordinate): number | undefined {
  return (leads.filter((lead) => lead[axis] <= value).at(-1) ?? leads.at(0))?.process;
}

async function nearestInFile(source: Source, process: Process, history: History, asked: Coordinate): Promise<Located> {
  const { axis, value } = asked;
  const { bookmarks } = history;
  if (bookmarks.length === 0) return { process, opened: null, missed: null };
  const beside = [bookmarks.filter((one) => one[axis] <= value).at(-1), bookmarks.find((one) => one[axis] > value)];
  const candidates: { bookmark: Bookmark; moment: Moment }[] = [];
  for (const bookmark of beside.filter((one) => one !== undefined)) {
    const moment = new Moment(await source.load(`moment/${process.id}/${bookmark.position}`), new Part());
    const time = axis === "time" ? value : bookmark.time;
    if (moment.isHeapAt(asked)) return { process, opened: { position: bookmark.position, time }, missed: null };
    candidates.push({ bookmark, moment });
  }
  // The nearest in time can lie just beyond a cliff, so the likeness to what is drawn there comes first.
  const drawn = process.isRead ? undefined : history.outlineAt(asked);
  const misfit = ({ moment }: { moment: Moment }): number =>
    drawn ? unlikeness(drawn, moment.point ?? { ...drawn, requested: moment.facts.liveBytes }) : 0;
  const distance = ({ bookmark }: { bookmark: Bookmark }): number => Math.abs(bookmark[axis] - value);
  const best = least(candidates, (one, other) => misfit(one) - misfit(other) || distance(one) - distance(other));
  return { process, opened: best?.bookmark ?? null, missed: asked };
}

async function locateInFile(source: Source, text: string, scope: Scope | null, historyOf: HistoryOf): Promise<Located> {
  const { recording } = source;
  const own = scope?.process;
  const named = isName(text) ? findName(recording, text, scope, own ? await historyOf(own) : undefined) : null;
  if (named === undefined) {
    const isMark = text.startsWith("mark:");
    throw new Error(isMark ? `the report has no mark '${text.slice("mark:".length)}'` : "the heap's layout is unknown");
  }
  const asked: Coordinate = named ? { axis: "position", value: named.position } : requireCoordinate(text, recording);
  const process = own ?? processWith(recording, named?.process ?? leaderAt(recording, asked) ?? -1);
  return nearestInFile(source, process, await historyOf(process), asked);
}

async function locateOnServer(source: Source, text: string, scope: Scope | null): Promise<Located> {
  const { asked, opened } = await source.locate(text, scope?.process?.id);
  const axis = text.startsWith("event:") ? "position" : "time";
  const missed = asked.position === opened.position ? null : ({ axis, value: asked[axis] } as const);
  return { process: processWith(source.recording, opened.process), opened, missed };
}

export async function locate(
  source: Source,
  text: string,
  scope: Scope | null,
  historyOf: HistoryOf,
): Promise<Located> {
  const { recording } = source;
  const first = scope ? scope.process : (recording.processes.at(0) ?? null);
  if (!first || !(recording.tracesAllocations || recording.inspected)) {
    if (text !== "") requireCoordinate(text, recording);
    return { process: first, opened: null, missed: null };
  }
  if (text === "" && source.isUnderWay) return locateOnServer(source, "end", scope);
  if (text === "") return { process: first, opened: (await historyOf(first)).opening(scope !== null), missed: null };
  return source.served ? locateOnServer(source, text, scope) : locateInFile(source, text, scope, historyOf);
}
