// Reads a packed part. analyzer/render/report/part.h has the format.

const DIFFERENCES = 1;
const TEXT = 2;

class Reader {
  private offset = 0;
  private readonly decoder = new TextDecoder();

  constructor(private readonly bytes: Uint8Array) {}

  get done(): boolean {
    return this.offset >= this.bytes.length;
  }

  // Addresses need more than the 32 bits that shifts work on.
  number(): number {
    let value = 0;
    for (let scale = 1; ; scale *= 128) {
      const byte = this.bytes[this.offset++];
      value += (byte & 127) * scale;
      if (!(byte & 128)) return value;
    }
  }

  text(): string {
    const length = this.number();
    this.offset += length;
    return length === 0 ? "" : this.decoder.decode(this.bytes.subarray(this.offset - length, this.offset));
  }

  numbers(count: number, differences: boolean): Float64Array {
    const values = new Float64Array(count);
    let last = 0;
    for (let index = 0; index < count; index++) {
      const value = this.number();
      values[index] = differences ? (last += value % 2 ? -(value + 1) / 2 : value / 2) : value;
    }
    return values;
  }
}

/** Named columns. One that is absent reads as empty. */
export class Part {
  private readonly numberColumns = new Map<string, Float64Array>();
  private readonly textColumns = new Map<string, string[]>();

  static async unpack(packed: Blob): Promise<Part> {
    const raw = await new Response(packed.stream().pipeThrough(new DecompressionStream("deflate"))).arrayBuffer();
    const reader = new Reader(new Uint8Array(raw));
    const part = new Part();
    while (!reader.done) {
      const name = reader.text();
      const coding = reader.number();
      const count = reader.number();
      if (coding === TEXT)
        part.textColumns.set(
          name,
          Array.from({ length: count }, () => reader.text()),
        );
      else part.numberColumns.set(name, reader.numbers(count, coding === DIFFERENCES));
    }
    return part;
  }

  has(name: string): boolean {
    return this.numberColumns.has(name) || this.textColumns.has(name);
  }

  numbers(name: string): Float64Array {
    return this.numberColumns.get(name) ?? new Float64Array();
  }

  number(name: string): number {
    return this.has(name) ? this.numbers(name)[0] : 0;
  }

  texts(name: string): string[] {
    return this.textColumns.get(name) ?? [];
  }

  json(): unknown {
    return JSON.parse(this.texts("json")[0]);
  }

  /** The columns `table.NAME`, as one object for each row. */
  rows<N extends string, T extends string = never>(
    table: string,
    numbers: readonly N[],
    texts: readonly T[] = [],
  ): (Record<N, number> & Record<T, string>)[] {
    const columns: [string, ArrayLike<number | string>][] = [];
    for (const name of numbers) columns.push([name, this.numbers(`${table}.${name}`)]);
    for (const name of texts) columns.push([name, this.texts(`${table}.${name}`)]);
    return Array.from({ length: columns[0][1].length }, (_, index) => {
      const row: Record<string, number | string> = {};
      for (const [name, values] of columns) row[name] = values[index];
      return row as Record<N, number> & Record<T, string>;
    });
  }
}
