// Steps through the events around the selected moment. The map follows the cursor.

import { blockOf } from "../data/layout";
import { ALLOCATE, BRK, MARK, RELEASE, type TraceEvent } from "../data/moment";
import { describeBlock } from "../map/inspect";
import type { Page } from "../page";
import { siteElement, stackElement } from "../ui/code";
import { button, type Content, fill, h } from "../ui/dom";
import { formatAddress, formatCount, formatDuration, formatSize } from "../ui/format";

// As in logformat/log/event.h.
const CALLS = "none malloc calloc realloc memalign new new[] free delete delete[] mmap mremap munmap sbrk".split(" ");
const KINDS: Record<number, string> = {
  2: "failed realloc",
  3: "brk",
  6: "pool allocation",
  7: "pool release",
  8: "thread start",
  9: "thread end",
  10: "malloc_trim",
  11: "mallopt",
  14: "thread creation",
  15: "shmat",
  16: "+ Python object",
  17: "− Python object",
  64: "process start",
  65: "process end",
  66: "residency sample",
  67: "mark",
  255: "end of the recording",
};
const FIRST_OF_TRACER = 64;
const WITH_ADDRESS = [0, 1, 2, 3, 4, 5, 6, 7, 16, 17];
const WITH_SIZE = [0, 4, 5, 6, 16];

const ROWS = 7;
const SPEEDS = [2, 10, 50, 250];

function callOf(event: TraceEvent): string {
  if (event.kind === MARK) return `⚑ ${event.text}`;
  const sign = event.kind === ALLOCATE ? "+ " : event.kind === RELEASE ? "− " : "";
  return KINDS[event.kind] ?? sign + (CALLS[event.call] ?? "unknown");
}

function sizeOf(event: TraceEvent): string {
  if (event.kind === BRK) return (event.address > event.size ? "+" : "") + formatSize(event.address - event.size);
  return event.block || WITH_SIZE.includes(event.kind) ? formatSize(event.size) : "";
}

class Replay {
  private readonly list = h("tbody");
  private readonly detail = h("div", "event-detail");
  private readonly slider = h("input");
  private readonly speed = h("select", "", ...SPEEDS.map((speed) => h("option", "", `${speed} events/s`)));
  private readonly play = button("Play", "Play or pause", () =>
    this.timer === undefined ? this.start() : this.stop(),
  );
  private readonly range = h("span", "muted");
  private timer: number | undefined;

  constructor(private readonly page: Page) {
    this.slider.type = "range";
    this.slider.ariaLabel = "Event";
    this.slider.addEventListener("input", () => this.goTo(Number(this.slider.value)));
    this.speed.ariaLabel = "Speed";
    this.speed.selectedIndex = 1;

    const panel = page.addPanel(
      "replay",
      "Replay",
      h(
        "span",
        "choice",
        button("◀", "Step back (←)", () => this.goTo(this.index - 1)),
        this.play,
        button("▶", "Step forward (→)", () => this.goTo(this.index + 1)),
      ),
      this.speed,
      this.slider,
      this.range,
      button(
        "Moment",
        "Back to the selected moment",
        () => page.selection.opened && page.moveCursor(page.selection.opened),
      ),
    );
    const titles = ["Event", "Time", "Call", "Size", "Address", "Allocated by"];
    const head = h("thead", "", h("tr", "", ...titles.map((title) => h("th", "", title))));
    panel.append(h("div", "replay", h("div", "wide", h("table", "", head, this.list)), this.detail));
    panel.hidden = true;

    page.on(["moment"], () => {
      // Newer data of a recording do not interrupt it.
      if (page.cursor.position === page.moment?.facts.position) this.stop();
      panel.hidden = this.events.length === 0;
    });
    page.on(["cursor"], () => this.render());
    addEventListener("keydown", (event) => {
      const step = event.key === "ArrowLeft" ? -1 : event.key === "ArrowRight" ? 1 : 0;
      const typing = event.target instanceof HTMLInputElement || event.target instanceof HTMLSelectElement;
      if (step !== 0 && !typing && !event.altKey) this.goTo(this.index + step * (event.shiftKey ? 10 : 1));
    });
  }

  private get events(): TraceEvent[] {
    return this.page.moment?.events ?? [];
  }

  private get index(): number {
    return this.page.moment?.eventAt(this.page.cursor.position) ?? -1;
  }

  private goTo(index: number): void {
    const event = this.events.at(Math.max(0, Math.min(index, this.events.length - 1)));
    if (event) this.page.moveCursor(event);
  }

  private start(): void {
    const speed = (): number => SPEEDS[this.speed.selectedIndex];
    // From the moment itself, what is worth watching is how it came about.
    const atMoment = this.page.cursor.position === this.page.moment?.facts.position;
    if (atMoment || this.index === this.events.length - 1) this.goTo(this.index - 5 * speed());
    const tick = (): void => {
      const steps = Math.ceil(speed() / 25);
      this.timer = setTimeout(
        () => {
          this.goTo(this.index + steps);
          if (this.index >= this.events.length - 1) this.stop();
          else tick();
        },
        (1000 * steps) / speed(),
      );
    };
    this.play.textContent = "Pause";
    tick();
  }

  private stop(): void {
    clearTimeout(this.timer);
    this.timer = undefined;
    this.play.textContent = "Play";
  }

  private render(): void {
    const { events, index } = this;
    if (events.length === 0) return;
    const first = Math.max(0, Math.min(index - (ROWS >> 1), events.length - ROWS));
    fill(this.list, ...events.slice(first, first + ROWS).map((event, row) => this.row(event, first + row === index)));
    fill(this.detail, ...(index < 0 ? [] : this.describe(events[index])).map((line) => line && h("div", "", line)));
    this.slider.max = String(events.length - 1);
    this.slider.value = String(index);
    this.range.textContent = `events ${formatCount(events[0].position - 1)} to ${formatCount(events[events.length - 1].position - 1)}`;
  }

  private row(event: TraceEvent, current: boolean): HTMLElement {
    const { page } = this;
    const cells = [
      formatCount(event.position - 1),
      formatDuration(event.time),
      callOf(event),
      sizeOf(event),
      WITH_ADDRESS.includes(event.kind) && h("code", "", formatAddress(event.address)),
      event.stack !== 0 && siteElement(page.names.site(event.site)),
    ];
    const row = h("tr", current ? "current" : "", ...cells.map((cell) => h("td", "", cell)));
    row.addEventListener("click", () => page.moveCursor(event));
    return row;
  }

  private describe(event: TraceEvent): Content[] {
    const { names } = this.page;
    const thread = event.kind < FIRST_OF_TRACER ? ` on thread ${names.thread(event.thread)}` : "";
    const title = h("span", "muted", callOf(event) + thread);
    if (event.block) return [title, ...describeBlock(blockOf(event), event.time, names, 40)];
    return [
      title,
      event.kind === RELEASE && "The allocation of this block is not in the trace.",
      event.stack !== 0 && stackElement(names.stack(event.stack, event.site), event.site, 40),
    ];
  }
}

export function mountReplay(page: Page): void {
  new Replay(page);
}
