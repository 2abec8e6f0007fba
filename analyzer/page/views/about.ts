// The recording's facts, and what this page leaves out.

import type { Page } from "../page";
import { fill, h } from "../ui/dom";
import { counted, formatCount, formatSize } from "../ui/format";

function reductions(page: Page): string[] {
  const { recording, history, source } = page;
  if (source.served) return ["Full detail: every moment can be opened, with all its blocks."];
  const held = recording.processes.filter(({ id }) => source.has(`process/${id}`)).length;
  const some = (kept: number, all: number, what: string): string =>
    kept < all ? `${formatCount(kept)} of ${formatCount(all)} ${what} are in this file.` : "";
  return [
    history.bookmarks.length > 0
      ? `This file holds the heap at ${counted(history.bookmarks.length, "moment")} of this process, with most detail at ` +
        "peaks and marks. manalyze serve opens any moment in full; manalyze report --at MOMENT adds one."
      : "",
    some(held, recording.processCount, "processes"),
    some(history.brks.length, history.brkCount, "brk events"),
    some(history.marks.length, history.markCount, "marks"),
    source.hasAllNames ? "" : "The smallest stacks are cut short or left out.",
    source.has("usage") ? "" : "The whole run's profiles and histograms do not fit this file.",
  ];
}

export function mountAbout(page: Page): void {
  const list = h("dl");
  const panel = page.addPanel("about", "Recording");
  panel.append(list);
  page.on(["sections"], () => page.panels.append(panel));
  const render = (): void => {
    const { recording } = page;
    const allocated = `${recording.sampled ? "about " : ""}${formatSize(recording.allocatedBytes)} allocated`;
    const facts: [string, string[]][] = [
      ["Command", [recording.command]],
      ["Directory", [recording.directory]],
      ["Started", [new Date(recording.started).toString()]],
      ["Process", page.process ? [`${page.process.pid}: ${page.process.command}`] : []],
      ["Allocator", [page.process?.allocator ?? ""]],
      ["Events", [formatCount(recording.events) + (recording.tracesAllocations ? `; ${allocated}` : "")]],
      ["Kernel", [recording.kernel]],
      ["Extras", recording.extras],
      ["Notices", [...recording.notices, ...[...page.notes.values()].flat()]],
      ["Detail", reductions(page)],
      ["Made by", [`manalyze ${recording.version}`]],
    ];
    const entry = ([name, lines]: [string, string[]]): HTMLElement[] =>
      lines.some(Boolean) ? [h("dt", "", name), h("dd", "", ...lines.map((line) => line && h("div", "", line)))] : [];
    fill(list, ...facts.flatMap(entry));
  };
  page.on(["process", "lanes", "sections"], render);
}
