// What all views share: the selected process, moment and site, and the timeline's axis. Views never call each other;
// they change the selection here, and redraw when it changes.
//
// A section (see SECTIONS in main.ts) calls addLane and addPanel. It can import ui/*.ts and its own CSS file.

import { Axis, type AxisKind } from "./axis";
import { History } from "./data/history";
import { Moment, NOTABLE, notableWaste } from "./data/moment";
import { Part } from "./data/part";
import { type Profile, readProfiles } from "./data/profile";
import type { Source } from "./data/source";
import type { Place, Process, Recording } from "./data/types";
import { type Content, h } from "./ui/dom";

/** A row of the timeline. It is drawn again whenever the axis, the process, the moment or the look changes. */
export interface Lane {
  /** Shown to its left. */
  label: Content;
  height: number;
  /** The context is clear, in CSS pixels, and `axis.width` wide. */
  draw(context: CanvasRenderingContext2D, axis: Axis): void;
  /** The lines of a tooltip. */
  describe?(place: Place, x: number, y: number): Content[];
  /** Takes the place of opening the moment that was clicked. */
  click?(x: number, y: number): void;
  /** Without it, the lane is always there. */
  shown?(): boolean;
  /** The lanes of a group are shown and hidden together, by a button with this name. */
  group?: string;
  /** Whether its group is hidden at first. */
  folded?: boolean;
}

/** `cursor` moves with the replay; `look` is the theme or the window's width; `usage` is the whole run's profiles. */
export type Change = "process" | "moment" | "cursor" | "site" | "axis" | "look" | "usage" | "lanes";

export class Page {
  readonly axis = new Axis();
  readonly lanes: Lane[] = [];
  readonly panels = h("main");
  readonly alert = h("div", "banner failure");
  /** Sentences for the last panel, on what is missing. */
  readonly notes: string[] = [];

  /** Null in a trace without a process. */
  process: Process | null = null;
  history = new History(new Part(), () => false);
  /** Null in a trace without allocations. */
  moment: Moment | null = null;
  /** The selected place: the moment, or an event near it during a replay. */
  cursor: Place = { position: 0, time: 0 };
  /** Where the reader clicked, if the file has only another moment. */
  missed: Place | null = null;
  site: number | null = null;
  /** Profiles and histograms of the whole run: of all processes, or of the selected one. */
  usage = new Part();
  usageOfAll = true;

  private usageProfiles: Profile[] = [];
  private readonly listeners: [Change[], () => void][] = [];
  private readonly latest = { process: 0, moment: 0, usage: 0 };
  private pending = 0;

  constructor(
    readonly source: Source,
    readonly recording: Recording,
  ) {}

  get profiles(): Profile[] {
    return [...(this.moment?.profiles ?? []), ...this.usageProfiles];
  }

  /**
   * What views show until the reader chooses: resident bytes if most of them are outside the heap, waste if some line
   * is worth blaming, else the next that has weight.
   */
  get defaultProfile(): Profile | undefined {
    const blames = this.moment !== null && notableWaste(this.moment.facts).length > 0;
    const { explained = 0, ledger = null } = this.moment?.facts ?? {};
    const isOutside = ledger !== null && explained > 2 * (ledger.rss_anon - ledger.other) + 4 * NOTABLE;
    if (isOutside) return this.profiles.find(({ metric }) => metric.name === "resident");
    return this.profiles.find(({ metric, total }) => total > 0 && (blames || metric.name !== "waste"));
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
      .catch((error: unknown) => (this.alert.textContent = error instanceof Error ? error.message : String(error)))
      .finally(() => document.body.classList.toggle("busy", --this.pending > 0));
  }

  addLane(lane: Lane): void {
    this.lanes.push(lane);
    this.announce("lanes");
  }

  /** Appends a titled panel, with `controls` beside the title, and returns it. */
  addPanel(id: string, title: string, ...controls: Content[]): HTMLElement {
    const panel = h("section", "panel", h("header", "", h("h2", "", title), ...controls));
    panel.id = id;
    return this.panels.appendChild(panel);
  }

  async selectProcess(process: Process): Promise<void> {
    const turn = ++this.latest.process;
    const part = await this.source.load(`process/${process.id}`);
    if (turn !== this.latest.process) return;
    this.process = process;
    this.history = new History(part, (position) => this.source.has(`moment/${process.id}/${position}`));
    this.moment = null;
    this.cursor = process.start;
    this.calibrate();
    this.zoomOut();
    this.announce("process");
    const { opening } = this.history;
    await Promise.all([opening && this.open(opening.position), this.selectUsage(this.usageOfAll)]);
    if (!opening) this.announce("moment", "cursor");
  }

  async selectUsage(ofAll: boolean): Promise<void> {
    const turn = ++this.latest.usage;
    const usage = await this.source.loadIfThere(ofAll || !this.process ? "usage" : `usage/${this.process.id}`);
    if (turn !== this.latest.usage) return;
    [this.usage, this.usageOfAll, this.usageProfiles] = [usage, ofAll, readProfiles(usage)];
    this.announce("usage");
  }

  /** Opens the heap at a place; in a file, at the nearest moment that it holds. */
  selectPlace(place: Place): void {
    const { process, axis } = this;
    const bookmark = axis.nearest(this.history.bookmarks, axis.x(place));
    if (!process || !bookmark) return this.moveCursor(place);
    const position = Math.max(process.start.position, Math.min(place.position, process.exit.position));
    const exact =
      (this.source.served && !process.isRead) || this.history.bookmarks.some((other) => other.position === position);
    this.run(() => this.open(exact ? position : bookmark.position, { ...place, position }));
  }

  moveCursor(place: Place): void {
    this.cursor = { position: place.position, time: place.time };
    this.moment?.layout?.moveTo(place.position);
    this.announce("cursor");
  }

  /** Selecting the selected site clears it. */
  toggleSite(site: number | null): void {
    this.site = site === this.site ? null : site;
    this.announce("site");
  }

  setAxis(kind: AxisKind): void {
    this.axis.kind = kind;
    this.announce("axis");
  }

  zoom(from: Place, to: Place): void {
    [this.axis.from, this.axis.to] = [from, to];
    this.announce("axis");
    const { process, history } = this;
    if (!this.source.served || !process || to.position <= from.position) return;
    this.run(async () => {
      history.refine(await this.source.load(`history/${process.id}/${from.position}/${to.position}`));
      this.calibrate();
      this.announce("axis");
    });
  }

  /** To the whole recording, or to the life of a process that takes little of it. */
  zoomOut(): void {
    const { process, recording } = this;
    const brief = process !== null && process.exit.time - process.start.time < recording.duration / 2;
    this.axis.from = brief ? process.start : { position: 0, time: 0 };
    this.axis.to = brief ? process.exit : { position: recording.events, time: recording.duration };
    this.announce("axis");
  }

  private calibrate(): void {
    const end = { position: this.recording.events, time: this.recording.duration };
    this.axis.calibrate([{ position: 0, time: 0 }, ...this.history.points, end]);
  }

  private async open(position: number, wanted?: Place): Promise<void> {
    const { process, history, source } = this;
    if (!process) return;
    const turn = ++this.latest.moment;
    const facts = await source.load(`moment/${process.id}/${position}`);
    const map = process.whyNoLayout ? new Part() : await source.loadIfThere(`map/${process.id}/${position}`);
    if (turn !== this.latest.moment || process !== this.process) return;

    const moment = (this.moment = new Moment(facts, map));
    history.refine(facts);
    // The replay reaches every listed event.
    const listed = wanted && wanted.position <= (moment.events.at(-1)?.position ?? 0);
    const reached = listed ? (moment.events[moment.eventAt(wanted.position)] as Place | undefined) : undefined;
    const place = reached ?? moment.facts;
    this.missed = wanted && !reached && wanted.position !== position ? wanted : null;
    this.cursor = { position: place.position, time: place.time };
    moment.layout?.moveTo(place.position);
    this.alert.textContent = "";
    this.announce("moment", "cursor");
  }
}
