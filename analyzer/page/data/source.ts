// Where parts come from: the file itself, or one edition of the data of `manalyze serve`.

import { Names } from "./names";
import { Part } from "./part";
import type { ProcessPlace, Recording } from "./types";

/** As Follower::news in analyzer/commands/serve/follower.h. */
interface News {
  recording: string;
  edition: string;
  state: "under way" | "ended" | "abandoned";
  problem: string;
}

/** The server no longer has this edition. */
export class Outdated extends Error {}
/** The server has another recording. */
export class Replaced extends Error {}

export class Source {
  readonly names = new Names();
  recording!: Recording;
  /** Whether a file has the names of all its stacks. */
  hasAllNames = true;

  /** A file has no `news`. */
  private constructor(readonly news: News | null) {}

  static async open(news?: News): Promise<Source> {
    const source = new Source(document.getElementById("part/main") ? null : (news ?? (await fetchNews())));
    if (!source.served) source.hasAllNames = (await source.load("names")).number("complete") !== 0;
    source.recording = (await source.load("main")).json() as Recording;
    return source;
  }

  get served(): boolean {
    return this.news !== null;
  }

  get isUnderWay(): boolean {
    return this.news?.state === "under way";
  }

  /** The server's edition of this recording, if that is a newer one. */
  async latest(): Promise<Source | null> {
    const news = await fetchNews();
    if (news.recording !== this.news?.recording) {
      throw new Replaced("The server now has another recording, so this page cannot load more of the one it shows.");
    }
    if (news.problem) throw new Error(`The server cannot follow the recording: ${news.problem}`);
    return news.edition === this.news.edition ? null : Source.open(news);
  }

  /** A file leaves out what does not fit. */
  has(name: string): boolean {
    return this.served || document.getElementById(`part/${name}`) !== null;
  }

  async load(name: string): Promise<Part> {
    const part = await Part.unpack(this.served ? await (await this.request(`part/${name}`)).blob() : embedded(name));
    this.names.learn(part);
    return part;
  }

  async loadIfThere(name: string): Promise<Part> {
    return this.has(name) ? this.load(name) : new Part();
  }

  /** Asks the server what a MOMENT means, and which heap is nearest to that. */
  async locate(at: string, process?: number): Promise<Record<"asked" | "opened", ProcessPlace>> {
    const response = await this.request("locate", { at, ...(process !== undefined && { process: `${process}` }) });
    const answer = (await response.json()) as Record<"asked" | "opened", ProcessPlace> | { error: string };
    if ("error" in answer) throw new Error(answer.error);
    return answer;
  }

  private request(path: string, query: Record<string, string> = {}): Promise<Response> {
    return request(`${path}?${new URLSearchParams({ ...query, edition: this.news?.edition ?? "" })}`);
  }
}

function embedded(name: string): Blob {
  const text = atob(document.getElementById(`part/${name}`)?.textContent ?? "");
  const bytes = new Uint8Array(text.length);
  for (let index = 0; index < text.length; index++) bytes[index] = text.charCodeAt(index);
  return new Blob([bytes]);
}

async function request(address: string): Promise<Response> {
  const CONFLICT = 409;
  const response = await fetch(address).catch(() => {
    throw new Error("The server does not answer. Is manalyze serve still running?");
  });
  if (!response.ok) throw new (response.status === CONFLICT ? Outdated : Error)(await response.text());
  return response;
}

async function fetchNews(): Promise<News> {
  return (await (await request("news")).json()) as News;
}
