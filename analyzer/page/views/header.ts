// The title, what the trace lacks, and the bar that keeps the selection in view.

import { bookmarkLabel } from "../data/history";
import { nameInKey } from "../data/names";
import { scopesOf } from "../data/scope";
import type { Recording } from "../data/types";
import type { Page } from "../page";
import { siteElement } from "../ui/code";
import { button, type Content, fill, h, menu, titled } from "../ui/dom";
import { tag } from "../ui/figures";
import { counted, formatDuration, formatSize } from "../ui/format";
import { followTheme } from "../ui/theme";
import { describeMissed, formatCoordinate } from "./missed";

function scopeChooser(page: Page): HTMLElement {
  const { element, set } = menu("process");
  const label = h("label", "", h("span", "muted", "Scope"), element);
  page.on(["view"], () => {
    const scopes = scopesOf(page.recording);
    label.hidden = scopes.length === 0;
    const entries = scopes.map((scope) => {
      const { pid, process } = scope;
      const disabled = process !== null && !page.source.has(`process/${process.id}`);
      const size = process && formatSize(Math.max(process.peakRss, process.peakLive));
      return {
        label: [process?.name, `pid ${pid}`, size, disabled && "not in this file"].filter(Boolean).join(" · "),
        selected: page.scope?.pid === pid && page.scope.process === process,
        disabled,
        choose: () => page.chooseScope(scope),
      };
    });
    set([{ label: "All processes", selected: !page.scope, choose: () => page.chooseScope(null) }, ...entries]);
  });
  label.hidden = true;
  return label;
}

function momentChooser(page: Page): HTMLElement {
  const { element, set } = menu("moment");
  const label = h("label", "", h("span", "muted", "Moment"), element);
  page.on(["view"], () => {
    const { opened, history, source, view } = page.selection;
    label.hidden = !opened;
    const isLatest = source.isUnderWay && view.at === "";
    // While the recording goes on these would move, and close the open menu.
    const named = history.bookmarks.filter(({ roles }) =>
      roles.some((role) => !source.isUnderWay || role.startsWith("mark:")),
    );
    const entries = named.map((bookmark) => ({
      label: `${bookmarkLabel(bookmark)} — ${formatDuration(bookmark.time)}`,
      selected: !isLatest && bookmark.position === opened?.position,
      choose: () => page.chooseBookmark(bookmark),
    }));
    if (source.isUnderWay)
      entries.unshift({ label: "latest", selected: isLatest, choose: () => page.choose({ at: "" }) });
    const isListed = entries.some(({ selected }) => selected);
    set(isListed || !opened ? entries : [...entries, { label: formatDuration(opened.time), selected: true }]);
  });
  label.hidden = true;
  return label;
}

function momentBox(page: Page): HTMLElement {
  const box = titled("A time such as 1.5s, event:N, mark:NAME, sustained, peak, worst or exit", h("input", "jump"));
  box.placeholder = "Go to a moment";
  box.ariaLabel = "Go to a moment";
  box.addEventListener("keydown", (event) => {
    if (event.key !== "Enter") return;
    page.choose({ at: box.value.trim() });
    box.select();
  });
  return box;
}

function missedTag(page: Page): HTMLElement {
  const element = h("span", "missed");
  page.on(["moment"], () => {
    const { missed } = page.selection;
    fill(element, missed && titled(describeMissed(page), tag(`in place of ${formatCoordinate(missed)}`, "retained")));
  });
  return element;
}

function siteChip(page: Page): HTMLElement {
  const element = h("span", "selected-site");
  page.on(["view"], () => {
    const { site, view } = page;
    if (view.site === "") return fill(element);
    fill(
      element,
      site === null
        ? h("span", "site", `${nameInKey(view.site)} is not in this view`)
        : siteElement(page.names.site(site)),
      button("×", "Clear (Esc)", () => page.toggleSite(null)),
    );
  });
  addEventListener("keydown", (event) => {
    if (event.key === "Escape" && page.view.site !== "") page.toggleSite(null);
  });
  return element;
}

function panelLinks(page: Page): HTMLElement {
  const nav = h("nav");
  page.on(["moment", "usage", "sections"], () => {
    // The panels show and hide themselves on the same changes.
    queueMicrotask(() => {
      const panels = [...page.panels.querySelectorAll(".panel:not([hidden])")];
      const title = (panel: Element): string => panel.querySelector("h2")?.textContent ?? "";
      fill(nav, ...panels.map((panel) => button(title(panel), "", () => panel.scrollIntoView())));
    });
  });
  return nav;
}

function totalsOf(recording: Recording, isUnderWay: boolean): string {
  const totals = [recording.inspected ? "an inspection" : formatDuration(recording.duration)];
  if (recording.tracesAllocations) {
    const about = recording.sampled ? "about " : "";
    totals.push(about + counted(recording.allocations, "allocation"));
    totals.push(`${about}${formatSize(recording.peakLive)} live at most`);
    if (!isUnderWay) totals.push(`${about}${formatSize(recording.unfreedBytes)} unfreed`);
  }
  if (recording.exitStatus) totals.push(`exit status ${recording.exitStatus}`);
  return totals.join(" · ");
}

/** Only for a page that has followed a recording. */
function recordingState(page: Page): HTMLElement {
  const element = h("span", "state");
  element.role = "status";
  const tags: Record<string, Content> = {
    "under way": tag("● Recording", "series-2"),
    ended: tag("The recording has ended", "other"),
    abandoned: tag("The recorder has died", "pinned"),
  };
  if (page.source.isUnderWay) page.on(["source"], () => fill(element, tags[page.source.news?.state ?? ""]));
  return element;
}

export function mountHeader(page: Page): void {
  const { command, processes, inspected } = page.recording;
  document.title = `${processes.at(0)?.name ?? command} · mprofiler`;
  const theme = followTheme(() => page.announce("look"));
  const [totals, warnings] = [h("span", "muted totals"), h("div", "warnings")];
  page.on(["source"], () => {
    const { recording, isUnderWay } = page.source;
    totals.textContent = totalsOf(recording, isUnderWay);
    const hasNone = recording.tracesAllocations && recording.allocations === 0 && !isUnderWay;
    const sentences = [...(hasNone ? ["No allocation was recorded."] : []), ...recording.labels];
    fill(warnings, ...sentences.map((sentence) => h("p", "banner", sentence)));
  });

  const moment = inspected ? [] : [momentChooser(page), momentBox(page), missedTag(page)];
  const controls = h("div", "controls", recordingState(page), scopeChooser(page), ...moment, siteChip(page));
  document.body.append(
    h(
      "header",
      "title",
      h("span", "brand", "mprofiler"),
      titled(command, h("h1", "", command)),
      totals,
      button("◐", "Switch between light and dark", theme.toggle),
    ),
    h("div", "selection", h("div", "", controls, panelLinks(page)), page.alert),
    warnings,
  );
}
