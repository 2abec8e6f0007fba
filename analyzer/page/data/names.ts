// Sites, stacks and threads by their ids in the trace. A file may lack some, and then says so in their place.

import type { Part } from "./part";

export interface Location {
  function: string;
  /** Without parameters and template arguments. */
  short: string;
  file: string;
  module: string;
  line: number;
  site: number;
  allocator: number;
  /** Whether it belongs to a standard library. */
  library: number;
  kernel: number;
  /** Whether it is an address in a module, without a symbol. */
  bare: number;
}

function placeholder(name: string): Location {
  return {
    function: name,
    short: name,
    file: "",
    module: "",
    line: 0,
    site: -1,
    allocator: 0,
    library: 1,
    kernel: 0,
    bare: 0,
  };
}

const NO_NAME = placeholder("[name not in this file]");
export const NO_FRAMES = placeholder("[callers left out]");

/** From 0 to 2^32, the same for the same text. */
export function hashOf(text: string): number {
  let hash = 0;
  for (let index = 0; index < text.length; index++) hash = (Math.imul(hash, 31) + text.charCodeAt(index)) >>> 0;
  return hash;
}

export const nameInKey = (key: string): string => key.replace(/\.\w*$/, "");

export class Names {
  private readonly locations = new Map<number, Location>();
  private readonly frames = new Map<number, Location[]>();
  private readonly nodes = new Map<number, { caller: number; frame: Location[] }>();
  private readonly threads = new Map<number, string>();

  learn(part: Part): void {
    const texts = ["function", "short", "file", "module"] as const;
    for (const row of part.rows("location", ["id", "line", "site", "allocator", "library", "kernel", "bare"], texts)) {
      this.locations.set(row.id, row);
    }
    const inlined = part.numbers("frame.locations");
    let next = 0;
    for (const { id, depth } of part.rows("frame", ["id", "depth"])) {
      this.frames.set(
        id,
        Array.from(inlined.subarray(next, (next += depth)), (location) => this.site(location)),
      );
    }
    const distances = part.numbers("node.distance");
    const frames = part.numbers("node.frame");
    part.numbers("node.id").forEach((id, index) => {
      this.nodes.set(id, { caller: id - distances[index], frame: this.frames.get(frames[index]) ?? [] });
    });
    for (const { id, tid, name } of part.rows("thread", ["id", "tid"], ["name"])) {
      this.threads.set(id, name ? `${name} (${tid})` : `${tid}`);
    }
  }

  site(id: number): Location {
    return this.locations.get(id) ?? NO_NAME;
  }

  /** Its name, and a hash that tells it from others of that name. Ids would change as a trace grows. */
  keyOf(id: number): string {
    const { short, function: full, file, line, module } = this.site(id);
    return `${short}.${hashOf([full, file, line, module].join("\n")).toString(36)}`;
  }

  /** The site with that key, among the names that have been loaded. */
  find(key: string): number | null {
    const name = nameInKey(key);
    for (const [id, { short, site }] of key ? this.locations : []) {
      if (short === name && this.keyOf(id) === key) return this.locations.has(site) ? site : id;
    }
    return null;
  }

  thread(id: number): string {
    return this.threads.get(id) ?? NO_NAME.short;
  }

  /** Leaf first. `site` stands in for a stack that is not there. */
  stack(id: number, site: number, withAllocator = false): Location[] {
    const stack: Location[] = [];
    for (let node = this.nodes.get(id); node; node = this.nodes.get(id)) {
      for (const location of node.frame) {
        if (withAllocator || stack.length > 0 || !location.allocator) stack.push(location);
      }
      id = node.caller;
    }
    if (stack.length === 0) return site === 0 ? [this.site(site)] : [this.site(site), NO_FRAMES];
    if (id !== 0) stack.push(NO_FRAMES);
    return stack;
  }
}

export const isPython = ({ file }: Location): boolean => /\.py$|^<.*>$/.test(file);

/** "file.c:12", or the module of a function without lines. */
export function sourceLine(location: Location): string {
  if (!location.file) return location.function.startsWith(location.module) ? "" : location.module;
  const file = location.file.slice(location.file.lastIndexOf("/") + 1);
  return location.line ? `${file}:${location.line}` : file;
}
