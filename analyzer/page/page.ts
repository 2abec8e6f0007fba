// What all views share. Views never call each other: they choose a change of the view here, and redraw when the
// selection that it leads to is announced.
//
// A section (see SECTIONS in main.ts) calls setLanes and addPanel. It can import ui/*.ts and its own CSS file.

import { Axis } from "./axis";
import type { Bookmark, History } from "./data/history";
import { findName, leaderAt } from "./data/locate";
import { type Moment, NOTABLE, notableWaste } from "./data/moment";
import { eventText, isName, readCoordinate } from "./data/moment_text";
import type { Names } from "./data/names";
import { Part } from "./data/part";
import type { Profile } from "./data/profile";
import { describeScope, keyOf, type Scope, scopesOf } from "./data/scope";
import { Outdated, Replaced, type Source } from "./data/source";
import type { Explanation, Place, Process, Recording, Sections } from "./data/types";
import { emptySelection, type Selection, Selector } from "./selection";
import { button, type Content, fill, h, untilPointerIsUp } from "./ui/dom";
import { type View, writeAddress } from "./view";

/** A row of the timeline. It is drawn again whenever the axis, the process, the moment or the look changes. */
export interface Lane {
  /** Shown to its left. */
  label: Content;
  height: number;
  /** The context is clear, in CSS pixels, and `axis.width` wide. */
  draw(context: CanvasRenderingContext2D, axis: Axis): void;
  /** The lines of a tooltip. */
  describe?(place: Place, x: number, y: number): Content[];
  /** Without it, the lane is always there. */
  shown?(): boolean;
  /** The lanes of a group are shown and hidden together, by a button with this name. */
  group?: string;
  /** Whether its group is hidden at first. */
  folded?: boolean;
}

/**
 * `view` follows every choice, also one that failed; `source` is newer data from the server; `cursor` moves with the
 * replay; `look` is the theme or the window's width; `usage` is the whole run's profiles.
 */
export type Change =
  | ("view" | "source" | "scope" | "process" | "moment" | "usage" | "site" | "axis")
  | ("cursor" | "look" | "lanes" | "sections");

// Events are timed to about 100 µs, so a run shorter than this says more by event number.
const SHORT_RUN = 20e6;

export class Page {
  readonly axis = new Axis();
  /** By their owners, from the top. */
  readonly lanes = new Map<string, Lane[]>(["total", "heap", "series"].map((owner) => [owner, []]));
  readonly panels = h("main");
  readonly alert = h("div", "banner failure");
  /** Sentences for the last panel, on what is missing, by their owners. */
  readonly notes = new Map<string, string[]>();
  readonly sections: Sections = {};

  selection: Selection;
  /** The selected place: the moment, or an event near it during a replay. */
  cursor: Place = { position: 0, time: 0 };

  private selector: Selector;
  /** The view that is shown, or the one that is being loaded. */
  private wanted: View;
  /** More of the history than its outline, for the zoom that is shown. */
  private detail = new Part();
  private hasShown = false;
  private turn = 0;
  private pending = 0;
  private readonly listeners: [Change[], () => void][] = [];

  constructor(source: Source) {
    this.selector = new Selector(source);
    this.selection = emptySelection(source);
    this.wanted = this.view;
    this.alert.role = "alert";
  }

  get view(): View {
    return this.selection.view;
  }
  get source(): Source {
    return this.selection.source;
  }
  get recording(): Recording {
    return this.source.recording;
  }
  get names(): Names {
    return this.source.names;
  }
  get scope(): Scope | null {
    return this.selection.scope;
  }
  get process(): Process | null {
    return this.selection.process;
  }
  get history(): History {
    return this.selection.history;
  }
  get moment(): Moment | null {
    return this.selection.moment;
  }
  get site(): number | null {
    return this.selection.site;
  }

  /** These two are empty where the recording has only one process. */
  get scopeLabel(): string {
    return scopesOf(this.recording).length > 0 ? describeScope(this.scope) : "";
  }
  get processLabel(): string {
    const { process } = this;
    return process && this.scopeLabel ? describeScope({ pid: process.pid, process }) : "";
  }

  get explanation(): Explanation | null {
    return this.moment?.explanationOf(this.scope) ?? null;
  }

  get profiles(): Profile[] {
    return [...(this.moment?.profilesOf(this.scope) ?? []), ...this.selection.usage.profiles];
  }

  /**
   * What views show until the reader chooses: resident bytes if most of them are outside the heap, waste if some line
   * is worth blaming, else the next that has weight.
   */
  get defaultProfile(): Profile | undefined {
    const { explanation, profiles } = this;
    const ledger = this.moment?.facts.ledger ?? null;
    const blames = explanation !== null && notableWaste(explanation, ledger).length > 0;
    const isOutside = ledger && (explanation?.explained ?? 0) > 2 * (ledger.rss_anon - ledger.other) + 4 * NOTABLE;
    if (isOutside) return profiles.find(({ metric }) => metric.name === "resident");
    return profiles.find(({ metric, total }) => total > 0 && (blames || metric.name !== "waste"));
  }

  /** Whose bytes or calls a profile counts. */
  labelOf({ metric }: Profile): string {
    const isOfProcess = metric.ofOneProcess || (metric.name === "resident" && this.explanation?.ofOneProcess);
    return isOfProcess ? this.processLabel : this.scopeLabel;
  }

  on(changes: Change[], listener: () => void): void {
    this.listeners.push([changes, listener]);
  }

  announce(...happened: Change[]): void {
    for (const [changes, listener] of this.listeners) {
      if (changes.some((change) => happened.includes(change))) listener();
    }
  }

  /** The body has the class `busy` until all such work is done. A failure is shown to the reader. */
  run(work: () => Promise<void>): void {
    document.body.classList.toggle("busy", ++this.pending > 0);
    work()
      .catch((error: unknown) => (error instanceof Outdated ? this.renew() : this.complain(error)))
      .catch((error: unknown) => this.complain(error))
      .finally(() => document.body.classList.toggle("busy", --this.pending > 0));
  }

  complain(error: unknown): void {
    const message = error instanceof Error ? error.message : String(error);
    if (this.alert.firstChild?.textContent === message) return;
    const reload = button("Open it", "", () => location.assign(location.pathname));
    fill(this.alert, message, " ", error instanceof Replaced && reload);
  }

  setLanes(owner: string, lanes: Lane[]): void {
    this.lanes.set(owner, lanes);
    this.announce("lanes");
  }

  /** Appends a titled panel, with `controls` beside the title, and returns it. */
  addPanel(id: string, title: string, ...controls: Content[]): HTMLElement {
    const panel = h("section", "panel", h("header", "", h("h2", "", title), ...controls));
    panel.id = id;
    return this.panels.appendChild(panel);
  }

  choose(change: Partial<View>): void {
    fill(this.alert);
    this.run(() => this.show({ ...this.wanted, ...change }));
  }

  /** Null stands for all processes. */
  chooseScope(scope: Scope | null): void {
    this.choose({ process: scope ? keyOf(this.recording, scope) : this.recording.opensOneProcess ? "all" : "" });
  }

  /** By a name where it has one, so that the address reads like the command line. */
  chooseBookmark({ position, roles }: Bookmark): void {
    const { recording, scope, process, history, source } = this;
    if (!process) return;
    const marks = recording.named.filter((mark) => mark.position === position).map(({ text }) => text);
    // While the recording goes on, only the number of a mark keeps its meaning.
    const names = source.isUnderWay ? marks.filter((text) => text.startsWith("mark:")) : [...roles, ...marks];
    const at = names.filter(isName).find((name) => {
      const found = findName(recording, name, scope, history);
      return found?.process === process.id && found.position === position;
    });
    const isImplied = at !== undefined || leaderAt(recording, { axis: "position", value: position }) === process.id;
    const own = keyOf(recording, { pid: process.pid, process });
    this.choose({ at: at ?? eventText(position), ...(!scope && !isImplied && { process: own }) });
  }

  /** Choosing the selected site clears it. */
  toggleSite(site: number | null): void {
    this.choose({ site: site === null || site === this.site ? "" : this.names.keyOf(site) });
  }

  moveCursor(place: Place): void {
    this.cursor = { position: place.position, time: place.time };
    this.moment?.layout?.moveTo(place.position);
    this.announce("cursor");
  }

  /** Shows the same view of the server's latest data. */
  async renew(): Promise<void> {
    if (await this.takeLatest()) await this.show(this.wanted);
  }

  /** Throws if the view cannot be shown. The page and its address then stay as they were. */
  async show(view: View): Promise<void> {
    const turn = ++this.turn;
    this.wanted = view;
    try {
      const selection = await this.selector.select(view).catch(async (error: unknown) => {
        if (!(error instanceof Outdated)) throw error;
        await this.takeLatest();
        return this.selector.select(view);
      });
      if (selection.source !== this.source) await untilPointerIsUp();
      if (turn !== this.turn) return;
      writeAddress(view, "push");
      this.adopt(selection);
    } catch (error) {
      if (turn !== this.turn) return;
      writeAddress((this.wanted = this.view), "replace");
      this.announce("view");
      throw error;
    }
  }

  private async takeLatest(): Promise<boolean> {
    const latest = await this.selector.source.latest();
    if (latest) this.selector = new Selector(latest);
    return latest !== null;
  }

  private adopt(now: Selection): void {
    const before = this.selection;
    this.selection = now;
    const chose = (...keys: (keyof View)[]): boolean => keys.some((key) => now.view[key] !== before.view[key]);
    const isFirst = !this.hasShown;
    this.hasShown = true;
    const source = isFirst || now.source !== before.source;
    const [scope, process] = [source || chose("process"), source || now.history !== before.history];
    const moment = scope || chose("at") || now.moment !== before.moment;
    const axis = scope || process || chose("from", "to", "axis");
    if (axis) this.setAxis();
    if (axis || moment) this.refineHistory();
    const isSameHeap = now.process?.id === before.process?.id && now.opened?.position === before.opened?.position;
    if (isFirst || chose("at") || !isSameHeap) this.cursor = this.placeOfCursor();
    now.moment?.layout?.moveTo(this.cursor.position);

    const site = source || now.site !== before.site;
    const changes = { view: true, source, scope, process, usage: scope, moment, cursor: moment, site, axis };
    this.announce(...(Object.keys(changes) as (keyof typeof changes)[]).filter((change) => changes[change]));
  }

  /** The replay reaches an event that is near the moment, even if the file does not hold its heap. */
  private placeOfCursor(): Place {
    const { moment, opened, missed, view } = this.selection;
    const event = view.at.startsWith("event:") && moment?.events.find(({ position }) => position === missed?.value);
    const chosen = readCoordinate(view.at);
    return event || (opened ?? (chosen ? this.axis.placeOf(chosen) : { position: 0, time: 0 }));
  }

  private get ends(): [Place, Place] {
    return [
      { position: 0, time: 0 },
      { position: this.recording.events, time: this.recording.duration },
    ];
  }

  private refineHistory(): void {
    const [start, end] = this.ends;
    this.history.refine(this.detail, this.moment?.point);
    this.axis.calibrate([start, ...this.history.points, end]);
  }

  private setAxis(): void {
    const { axis, view, recording, source, process, history } = this;
    const [start, end] = this.ends;
    axis.calibrate([start, ...history.outline, end]);
    const isShort = recording.duration < SHORT_RUN && !source.isUnderWay;
    axis.kind = recording.tracesAllocations && (view.axis ? view.axis === "events" : isShort) ? "position" : "time";

    const life = this.scope?.process;
    const isBrief = life && life.exit.time - life.start.time < recording.duration / 2;
    const [from, to] = [view.from, view.to].map(readCoordinate);
    axis.from = from ? axis.placeOf(from) : isBrief ? life.start : start;
    axis.to = to ? axis.placeOf(to) : isBrief ? life.exit : end;
    const awaited = (this.detail = new Part());
    if (!source.served || !process || !(from ?? to) || axis.to.position <= axis.from.position) return;
    this.run(async () => {
      const detail = await source.load(`history/${process.id}/${axis.from.position}/${axis.to.position}`);
      if (this.detail !== awaited) return;
      this.detail = detail;
      this.refineHistory();
      this.announce("lanes");
    });
  }
}
