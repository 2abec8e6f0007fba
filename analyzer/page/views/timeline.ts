// The frame of the timeline: it stacks the lanes, and turns clicks and drags into moments and zooms.

import type { AxisKind } from "../axis";
import type { Lane, Page } from "../page";
import { pointIn, prepare, withTooltip } from "../ui/canvas";
import { button, choice, fill, h } from "../ui/dom";
import { formatDuration, formatEvent } from "../ui/format";

const SHORTEST_DRAG = 5;

interface Row {
  lane: Lane;
  element: HTMLElement;
  canvas: HTMLCanvasElement;
}

class Timeline {
  private readonly rows: Row[] = [];
  private readonly groups = new Map<string, boolean>();
  private readonly cursor = h("div", "cursor");
  private readonly pointer = h("div", "pointer");
  private readonly brush = h("div", "brush");
  private readonly overlay = h("div", "overlay", this.pointer, this.brush, this.cursor);
  private readonly lanes = h("div", "lanes", this.overlay);
  private readonly toggles = h("div", "toggles");
  private readonly note = h("p", "note");
  private drawDue = false;

  constructor(private readonly page: Page) {
    const kinds: [AxisKind, string][] = [
      ["time", "Time"],
      ["position", "Events"],
    ];
    const panel = page.addPanel(
      "timeline",
      "Timeline",
      h("span", "muted", "Click to open a moment, drag to zoom"),
      h("span", "spacer"),
      button("Zoom out", "Show the whole run", () => page.zoomOut()),
      page.recording.tracesAllocations && choice(kinds, page.axis.kind, (kind) => page.setAxis(kind)),
    );
    panel.append(this.lanes, this.toggles, this.note);
    this.pointer.hidden = this.brush.hidden = true;
    page.on(["lanes"], () => page.lanes.slice(this.rows.length).forEach((lane) => this.addRow(lane)));
    page.on(["lanes", "axis", "process", "moment", "look"], () => this.drawSoon());
    page.on(["cursor"], () => this.showCursor());
  }

  private addRow(lane: Lane): void {
    const canvas = h("canvas");
    const element = h("div", "lane", h("div", "label", lane.label), canvas);
    element.style.height = `${lane.height}px`;
    this.lanes.append(element);
    this.rows.push({ lane, element, canvas });
    withTooltip(canvas, (x, y) => lane.describe?.(this.page.axis.placeAt(x), x, y) ?? []);
    this.followPointer(lane, canvas);

    const { group } = lane;
    if (group === undefined || this.groups.has(group)) return;
    const show = (shown: boolean): void => {
      this.groups.set(group, shown);
      toggle.ariaPressed = String(shown);
      this.drawSoon();
    };
    const toggle = button(group, "Show or hide these lanes", () => show(!this.groups.get(group)));
    if (this.groups.size === 0) this.toggles.append(h("span", "muted", "More lanes"));
    this.toggles.append(toggle);
    show(!lane.folded);
  }

  private followPointer(lane: Lane, canvas: HTMLCanvasElement): void {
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
      if (right - left >= SHORTEST_DRAG) page.zoom(page.axis.placeAt(left), page.axis.placeAt(right));
      else if (lane.click) lane.click(left, pointIn(canvas, event).y);
      else this.openAt(left);
    });
  }

  private openAt(x: number): void {
    const { axis, history } = this.page;
    const named = history.bookmarks.filter(({ roles }) => roles.length > 0);
    this.page.selectPlace(axis.nearest(named, x, 6) ?? axis.placeAt(x));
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
    for (const { lane, element, canvas } of this.rows) {
      element.hidden = lane.shown?.() === false || (lane.group !== undefined && !this.groups.get(lane.group));
      element.style.height = `${lane.height}px`;
      if (!element.hidden) lane.draw(prepare(canvas, lane.height), axis);
    }
    this.showCursor();
  }

  private showCursor(): void {
    const { axis, cursor, missed } = this.page;
    const x = axis.x(cursor);
    this.cursor.hidden = x < 0 || x > axis.width;
    this.cursor.style.left = `${x}px`;
    fill(
      this.note,
      missed &&
        `Reduced detail: you chose ${formatDuration(missed.time)} (${formatEvent(missed.position)}), and this is the ` +
          "nearest moment that the file holds; the ticks on the axis mark those. manalyze serve opens any moment.",
    );
  }
}

export function mountTimeline(page: Page): void {
  new Timeline(page);
}
