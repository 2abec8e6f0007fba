// Sites and stacks as elements.

import { isPython, type Location, sourceLine } from "../data/names";
import { h, titled } from "./dom";
import { counted } from "./format";

export function siteElement(location: Location): HTMLElement {
  const full = `${location.function}\n${location.file ? `${location.file}:${location.line}` : location.module}`;
  return titled(full, h("span", "site", h("code", "", location.short), " ", h("span", "muted", sourceLine(location))));
}

/** `stack` starts at the leaf; the frame of `site` stands out. */
export function stackElement(stack: Location[], site: number, most: number): HTMLElement {
  const own = stack.findIndex((location) => location.site === site);
  // The frames of a container's insides must not push the site out of view.
  const skipped = stack.length > most ? Math.max(0, own - Math.floor(most / 2)) : 0;
  const rest = stack.length - skipped - most;
  const frames = stack.slice(skipped, skipped + most);
  // Between Python's frames, the interpreter's own are of less interest.
  const hasPython = stack.some(isPython);
  const classOf = (frame: Location, index: number): string =>
    index + skipped === own ? "own" : hasPython && !isPython(frame) ? "muted" : "";
  return h(
    "ol",
    "stack",
    skipped > 0 && h("li", "muted", `… ${counted(skipped, "inner frame")}`),
    ...frames.map((frame, index) => h("li", classOf(frame, index), siteElement(frame))),
    rest > 0 && h("li", "muted", `… ${counted(rest, "outer frame")}`),
  );
}
