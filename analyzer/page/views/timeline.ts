// The frame of the timeline: it stacks the lanes, and turns clicks and drags into moments and zooms.

import type { Lane, Page } from "../page";
import { pointIn, prepare, withTooltip } from "../ui/canvas";
import { button, choice, fill, h } from "../ui/dom";
import { describeMissed } from "./missed";

const SHORTEST_DRAG = 5;

/** It outlives its lane, so that newer data do not end a drag. */
interface Row {
  lane: Lane;
  label: HTMLElement;
  element: HTMLElement;
  canvas: HTMLCanvasElement;
}

class Timeline {
  private rows = new Map<string, Row>();
  private readonly groups = new Map<string, boolean>();
  private readonly cursor = h("div", "cursor");
  private readonly pointer = h("div", "pointer");
  private readonly brush = h("div", "brush");
  private readonly overlay = h("div", "overlay", this.pointer, this.brush, this.cursor);
  private readonly lanes = h("div", "lanes", this.overlay);
  private readonly toggles = h("div", "toggles");
  private readonly note = h("span", "hint");
  private readonly axisChoice = h("span");
  private drawDue = false;

  constructor(private readonly page: Page) {
    const panel = page.addPanel(
      "timeline",
      "Timeline",
      this.note,
      button("Zoom out", "Show the whole run", () => page.choose({ from: "", to: "" })),
      page.recording.tracesAllocations && this.axisChoice,
    );
    panel.append(this.lanes, this.toggles);
    this.pointer.hidden = this.brush.hidden = true;
    page.on(["lanes"], () => this.updateRows());
    page.on(["lanes", "axis", "scope", "moment", "look"], () => this.drawSoon());
    page.on(["cursor"], () => this.showCursor());
    page.on(["view"], () => this.updateHeader());
  }

  private updateHeader(): void {
    const { page } = this;
    const axes: [string, string][] = [
      ["time", "Time"],
      ["events", "Events"],
    ];
    fill(
      this.axisChoice,
      choice(axes, page.axis.kind === "time" ? "time" : "events", (axis) => page.choose({ axis })),
    );
    const missed = describeMissed(page);
    fill(this.note, missed ? h("span", "missed", missed) : "Click to open a moment, drag to zoom");
  }

  private updateRows(): void {
    const lanes = [...this.page.lanes].flatMap(([owner, own]) =>
      own.map((lane, index) => [`${owner}/${index}`, lane] as [string, Lane]),
    );
    const rows = new Map(
      lanes.map(([key, lane]) => [key, Object.assign(this.rows.get(key) ?? this.makeRow(lane), { lane })]),
    );
    for (const [key, { element }] of this.rows) if (!rows.has(key)) element.remove();
    let before: Element = this.overlay;
    for (const { lane, label, element } of rows.values()) {
      if (before.nextElementSibling !== element) before.after(element);
      before = element;
      fill(label, lane.label);
      if (lane.group !== undefined && !this.groups.has(lane.group)) this.addToggle(lane.group, !lane.folded);
    }
    this.rows = rows;
  }

  private makeRow(lane: Lane): Row {
    const { axis } = this.page;
    const [label, canvas] = [h("div", "label"), h("canvas")];
    const row = { lane, label, canvas, element: h("div", "lane", label, canvas) };
    withTooltip(canvas, (x, y) => row.lane.describe?.(axis.placeOf(axis.coordinateAt(x)), x, y) ?? []);
    this.followPointer(canvas);
    return row;
  }

  private addToggle(group: string, isShown: boolean): void {
    const show = (shown: boolean): void => {
      this.groups.set(group, shown);
      toggle.ariaPressed = String(shown);
      this.drawSoon();
    };
    const toggle = button(group, "Show or hide these lanes", () => show(!this.groups.get(group)));
    if (this.groups.size === 0) this.toggles.append(h("span", "muted", "More lanes"));
    this.toggles.append(toggle);
    show(isShown);
  }

  private followPointer(canvas: HTMLCanvasElement): void {
    const { page, brush, pointer } = this;
    const xOf = (event: MouseEvent): number => Math.max(0, Math.min(pointIn(canvas, event).x, page.axis.width));
    let start: number | null = null;
    canvas.addEventListener("pointerdown", (event) => {
      if (event.button !== 0) return;
      start = xOf(event);
      canvas.setPointerCapture(event.pointerId);
    });
    canvas.addEventListener("pointermove", (event) => {
      const x = xOf(event);
      pointer.hidden = false;
      pointer.style.left = `${x}px`;
      brush.hidden = start === null;
      brush.style.left = `${Math.min(x, start ?? x)}px`;
      brush.style.width = `${Math.abs(x - (start ?? x))}px`;
    });
    canvas.addEventListener("pointerleave", () => (pointer.hidden = true));
    canvas.addEventListener("pointerup", (event) => {
      if (start === null) return;
      const [left, right] = [start, xOf(event)].sort((one, other) => one - other);
      start = null;
      brush.hidden = true;
      const [from, to] = [page.axis.textAt(left), page.axis.textAt(right)];
      page.choose(right - left >= SHORTEST_DRAG && from !== to ? { from, to } : { at: from });
    });
  }

  // Many lanes can arrive at once.
  private drawSoon(): void {
    if (this.drawDue) return;
    this.drawDue = true;
    queueMicrotask(() => {
      this.drawDue = false;
      this.draw();
    });
  }

  private draw(): void {
    const { axis } = this.page;
    axis.width = this.overlay.clientWidth;
    for (const { lane, element, canvas } of this.rows.values()) {
      element.hidden = lane.shown?.() === false || (lane.group !== undefined && !this.groups.get(lane.group));
      element.style.height = `${lane.height}px`;
      if (!element.hidden) lane.draw(prepare(canvas, lane.height), axis);
    }
    this.showCursor();
  }

  private showCursor(): void {
    const { axis, cursor } = this.page;
    const x = axis.x(cursor);
    this.cursor.hidden = x < 0 || x > axis.width;
    this.cursor.style.left = `${x}px`;
  }
}

export function mountTimeline(page: Page): void {
  new Timeline(page);
}
