// Loads what a view needs. Nothing is shown until all of it is there, so a view that fails changes nothing.

import { History } from "./data/history";
import { type Located, locate } from "./data/locate";
import { Moment } from "./data/moment";
import type { Coordinate } from "./data/moment_text";
import { Part } from "./data/part";
import { type Profile, readProfiles } from "./data/profile";
import { describeScope, findScope, type Scope } from "./data/scope";
import type { Source } from "./data/source";
import type { Place, Process } from "./data/types";
import { DEFAULT_VIEW, type View } from "./view";

/** The whole run's profiles and histograms. */
export interface Usage {
  part: Part;
  profiles: Profile[];
  /** The file has no room for them. */
  isLeftOut: boolean;
}

export interface Selection {
  view: View;
  source: Source;
  /** Null for all processes. */
  scope: Scope | null;
  /** Whose heap is shown: that of the scope or else, as on the command line, the one that the moment means. */
  process: Process | null;
  history: History;
  /** Null in a trace without allocations. */
  moment: Moment | null;
  /** Where the moment is. Its time is the chosen one, which may be later than its last event. */
  opened: Place | null;
  /** What was chosen, if the moment is another. */
  missed: Coordinate | null;
  usage: Usage;
  site: number | null;
}

const NO_HISTORY = new History(new Part(), () => false);
const NO_USAGE: Usage = { part: new Part(), profiles: [], isLeftOut: false };

export function emptySelection(source: Source): Selection {
  const nothing = { scope: null, process: null, moment: null, opened: null, missed: null, site: null };
  return { view: DEFAULT_VIEW, source, history: NO_HISTORY, usage: NO_USAGE, ...nothing };
}

/** Remembers the last result, so that a view that differs in one choice loads only that. */
class Last<T> {
  private entry?: { key: string; result: Promise<T> };

  async get(key: string, make: () => Promise<T>): Promise<T> {
    const entry = (this.entry = this.entry?.key === key ? this.entry : { key, result: make() });
    try {
      return await entry.result;
    } catch (error) {
      if (this.entry === entry) this.entry = undefined;
      throw error;
    }
  }
}

export class Selector {
  private readonly located = new Last<Located>();
  private readonly history = new Last<History>();
  private readonly moment = new Last<Moment>();
  private readonly usage = new Last<Usage>();

  constructor(readonly source: Source) {}

  async select(view: View): Promise<Selection> {
    const { source } = this;
    const scope = findScope(source.recording, view.process);
    const { process, opened, missed } = await this.located.get(`${view.process}/${view.at}`, () =>
      locate(source, view.at, scope, this.historyOf),
    );
    const history = process ? await this.historyOf(process) : NO_HISTORY;
    const usage = await this.usageOf(scope);
    const moment = process && opened && (await this.momentOf(process, opened));
    return { view, source, scope, process, history, moment, opened, missed, usage, site: source.names.find(view.site) };
  }

  private readonly historyOf = (process: Process): Promise<History> => {
    const { source } = this;
    const name = `process/${process.id}`;
    if (!source.has(name)) {
      throw new Error(`${describeScope({ pid: process.pid, process })} is not in this file; use manalyze serve.`);
    }
    const isStored = (position: number): boolean => source.has(`moment/${process.id}/${position}`);
    return this.history.get(name, async () => new History(await source.load(name), isStored));
  };

  private momentOf(process: Process, { position, time }: Place): Promise<Moment> {
    const { source } = this;
    const place = `${process.id}/${position}${source.served ? `/${time}` : ""}`;
    return this.moment.get(place, async () => {
      const facts = await source.load(`moment/${place}`);
      return new Moment(facts, process.whyNoLayout ? new Part() : await source.loadIfThere(`map/${place}`));
    });
  }

  private usageOf(scope: Scope | null): Promise<Usage> {
    const name = !scope ? "usage" : scope.process ? `usage/${scope.process.id}` : `samples/${scope.pid}`;
    return this.usage.get(name, async () => {
      const part = await this.source.loadIfThere(name);
      return { part, profiles: readProfiles(part), isLeftOut: !this.source.has(name) };
    });
  }
}
