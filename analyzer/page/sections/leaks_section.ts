// A panel with the unreachable blocks, and with the holders of the rest as a tree that can be opened.

import "./leaks_section.css";

import type { Page } from "../page";
import { h } from "../ui/dom";
import { meter, prose, tag } from "../ui/figures";
import { counted, formatSize } from "../ui/format";
import type { ColourName } from "../ui/theme";

/** A site of leaks, a holder, or a step below a holder. `bytes` includes its steps. */
interface Entry {
  name: string;
  bytes: number;
  blocks: number;
  note?: string;
  grows?: boolean;
  steps: Entry[];
}

interface Leaks {
  process: string;
  verdict: string;
  problems: string[];
  leaksAt: string;
  holdersAt: string;
  growthSince: string;
  leakedBytes: number;
  reachableBytes: number;
  leaks: Entry[];
  holders: Entry[];
}

const SHOWN_AT_FIRST = 6;

function entryNode(entry: Entry, whole: number, ink: ColourName, isOpen: boolean): HTMLElement {
  const cells = [
    h("b", "size", formatSize(entry.bytes)),
    meter(entry.bytes, whole, ink),
    h("code", "", entry.name),
    h("span", "muted", counted(entry.blocks, "block")),
    entry.note && (entry.grows ? tag(entry.note, "pinned") : h("span", "muted", entry.note)),
  ];
  if (entry.steps.length === 0) return h("div", "entry", ...cells);
  const steps = entry.steps.map((step, index) => entryNode(step, whole, ink, isOpen && index === 0));
  const node = h("details", "", h("summary", "entry", ...cells), h("div", "steps", ...steps));
  node.open = isOpen;
  return node;
}

function entryList(classes: string, title: string, entries: Entry[], whole: number): HTMLElement {
  const ink = classes === "unreachable" ? "pinned" : "live";
  const nodes = entries.map((entry, index) => entryNode(entry, whole, ink, index === 0 || entry.grows === true));
  const rest = nodes.splice(SHOWN_AT_FIRST);
  const more = rest.length > 0 && h("details", "", h("summary", "note", "Smaller ones"), ...rest);
  return h("div", classes, h("h3", "", title), ...nodes, more);
}

export function mount(page: Page, data: Leaks): void {
  const at = (moment: string): string => (moment ? ` at ${moment}` : "");
  const since = data.growthSince ? `; growth is since ${data.growthSince}` : "";
  const whole = data.leakedBytes + data.reachableBytes;
  const panel = page.addPanel("leaks", "Leaks and holders", h("span", "muted", data.process));
  panel.append(
    h("p", "verdict", ...prose(data.verdict)),
    ...data.problems.map((problem) => h("p", "banner", `Pointers may have been missed. ${problem}`)),
    entryList("unreachable", `Unreachable${at(data.leaksAt)}: ${formatSize(data.leakedBytes)}`, data.leaks, whole),
    entryList(
      "holders",
      `Reachable${at(data.holdersAt)}: ${formatSize(data.reachableBytes)}${since}`,
      data.holders,
      whole,
    ),
  );
  page.panels.firstElementChild?.after(panel);
}
