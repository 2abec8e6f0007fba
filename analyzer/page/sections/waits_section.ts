// Thread lanes in the timeline, and a panel with the wait graph and the largest waits.

import type { Page } from "../page";
import { h, swatch } from "../ui/dom";
import { formatDuration, formatShare } from "../ui/format";
import { cssColour } from "../ui/theme";
import { colourOfKind, STATES, type WaitGroup, type Waits } from "./waits_data";
import { waitGraph } from "./waits_graph";
import { threadLane } from "./waits_lanes";

const SHOWN_AT_FIRST = 10;

function waitTable(groups: WaitGroup[]): HTMLElement {
  const rows = groups.map(({ time, kind, sentence, callPaths }) => {
    const paths = callPaths
      .filter(([, part], index) => index === 0 || part >= time / 20)
      .map(([path, part]) => h("div", "muted", `${formatShare(part, time)} in `, h("code", "", path)));
    return h(
      "tr",
      "",
      h("td", "number", formatDuration(time)),
      h("td", "", swatch(cssColour(colourOfKind(kind)), kind)),
      h("td", "", sentence, ...paths),
    );
  });
  return h("div", "wide", h("table", "", ...rows));
}

export function mount(page: Page, waits: Waits): void {
  const lanes = waits.lanes.map((thread) => ({
    ...threadLane(waits, thread),
    shown: () => !page.scope || page.scope.pid === thread.pid,
  }));
  page.setLanes("waits", lanes);
  if (waits.threadCount > waits.lanes.length) {
    page.notes.set("waits", [`Only the ${waits.lanes.length} busiest of ${waits.threadCount} threads have a lane.`]);
  }

  const legend = STATES.map(([label, colour]) => swatch(cssColour(colour), label));
  const panel = page.addPanel(
    "waits",
    "Waits",
    page.scopeLabel && h("span", "muted", "of all processes"),
    h("span", "spacer"),
    ...legend,
  );
  const [largest, rest] = [waits.groups.slice(0, SHOWN_AT_FIRST), waits.groups.slice(SHOWN_AT_FIRST)];
  const [graph, draw] = waitGraph(largest.filter(({ time }) => time >= largest[0].time / 200));
  const method = `Source: ${waits.source === "bpf" ? "BPF" : "/proc and perf"}, ${waits.exact ? "" : "not "}exact.`;
  panel.append(graph, waitTable(largest));
  if (rest.length > 0) panel.append(h("details", "", h("summary", "note", "Smaller waits"), waitTable(rest)));
  panel.append(h("p", "note", [method, ...waits.missing].join(" ")));
  page.on(["look"], draw);
}
