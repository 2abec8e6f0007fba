import { type Content, fill, h } from "./dom";
import { FONT } from "./theme";

/** Clears a canvas and gives it its element's width and this height. Drawing is then in CSS pixels. */
export function prepare(canvas: HTMLCanvasElement, height: number): CanvasRenderingContext2D {
  canvas.style.height = `${height}px`;
  canvas.width = Math.max(1, Math.round(canvas.clientWidth * devicePixelRatio));
  canvas.height = Math.max(1, Math.round(height * devicePixelRatio));
  const context = canvas.getContext("2d");
  if (!context) throw new Error("This browser cannot draw on a canvas.");
  context.scale(devicePixelRatio, devicePixelRatio);
  context.font = FONT;
  context.textBaseline = "middle";
  return context;
}

export function pointIn(element: Element, event: MouseEvent): { x: number; y: number } {
  const box = element.getBoundingClientRect();
  return { x: event.clientX - box.left, y: event.clientY - box.top };
}

/** Cuts a text short to fit a width. */
export function fitted(context: CanvasRenderingContext2D, text: string, width: number): string {
  const needed = context.measureText(text).width;
  if (needed <= width) return text;
  const length = Math.floor((text.length * width) / needed) - 2;
  return length < 3 ? "" : `${text.slice(0, length)}…`;
}

/** Shows what `describe` says of the point under the pointer; a string is one line. */
export function withTooltip(element: HTMLElement, describe: (x: number, y: number) => Content[]): void {
  element.addEventListener("pointermove", (event) => {
    const { x, y } = pointIn(element, event);
    showTooltip(event, event.buttons ? [] : describe(x, y));
  });
  for (const type of ["pointerleave", "pointerdown", "wheel"] as const) {
    element.addEventListener(type, (event) => showTooltip(event, []), { passive: true });
  }
}

function showTooltip(event: MouseEvent, content: Content[]): void {
  const tooltip = document.querySelector<HTMLElement>(".tooltip") ?? document.body.appendChild(h("div", "tooltip"));
  fill(tooltip, ...content.map((line) => line && h("div", "", line)));
  tooltip.hidden = tooltip.childElementCount === 0;
  if (tooltip.hidden) return;
  const beside = (at: number, size: number, room: number): string =>
    `${Math.max(4, at + 16 + size < room ? at + 16 : at - 12 - size)}px`;
  tooltip.style.left = beside(event.clientX, tooltip.offsetWidth, document.documentElement.clientWidth);
  tooltip.style.top = beside(event.clientY, tooltip.offsetHeight, innerHeight);
}
