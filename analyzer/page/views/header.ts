// The title, what the trace lacks, and the bar that keeps the selection in view.

import { bookmarkLabel } from "../data/history";
import type { Page } from "../page";
import { siteElement } from "../ui/code";
import { button, fill, h, titled } from "../ui/dom";
import { counted, formatDuration, formatEvent, formatSize } from "../ui/format";
import { followTheme } from "../ui/theme";

function processChooser(page: Page): HTMLElement {
  const { processes } = page.recording;
  const select = h("select");
  select.id = "process";
  for (const process of processes) {
    const size = formatSize(Math.max(process.peakRss, process.peakLive));
    const option = titled(process.command, h("option", "", `${process.name} · pid ${process.pid} · ${size}`));
    option.disabled = !page.source.has(`process/${process.id}`);
    if (option.disabled) option.append(" (not in this file)");
    select.append(option);
  }
  select.addEventListener("change", () => page.run(() => page.selectProcess(processes[select.selectedIndex])));
  return h("label", "", h("span", "muted", "Process "), select);
}

function momentChooser(page: Page): HTMLElement {
  const element = h("span", "moment");
  page.on(["moment", "process"], () => {
    const facts = page.moment?.facts;
    const bookmarks = page.history.bookmarks.filter(({ roles }) => roles.length > 0);
    const current = bookmarks.findIndex(({ position }) => position === facts?.position);
    const options = bookmarks.map((bookmark) =>
      h("option", "", `${bookmarkLabel(bookmark)} — ${formatDuration(bookmark.time)}`),
    );
    const select = h("select", "", ...options, facts && current < 0 && h("option", "", formatDuration(facts.time)));
    select.id = "moment";
    select.selectedIndex = current < 0 ? bookmarks.length : current;
    select.addEventListener("change", () => {
      const bookmark = bookmarks.at(select.selectedIndex);
      if (bookmark) page.selectPlace(bookmark);
    });
    const chooser = h("label", "", h("span", "muted", "Moment "), select);
    fill(element, facts && chooser, facts && h("span", "muted", ` ${formatEvent(facts.position)}`));
  });
  return element;
}

function siteChip(page: Page): HTMLElement {
  const element = h("span", "selected-site");
  page.on(["site"], () => {
    if (page.site === null) return fill(element);
    fill(
      element,
      siteElement(page.source.names.site(page.site)),
      button("×", "Clear (Esc)", () => page.toggleSite(null)),
    );
  });
  addEventListener("keydown", (event) => {
    if (event.key === "Escape" && page.site !== null) page.toggleSite(null);
  });
  return element;
}

function panelLinks(page: Page): HTMLElement {
  const nav = h("nav");
  page.on(["look", "moment", "usage"], () => {
    // The panels show and hide themselves on the same changes.
    queueMicrotask(() => {
      const links = [...page.panels.querySelectorAll(".panel:not([hidden])")].map((panel) => {
        const link = h("a", "", panel.querySelector("h2")?.textContent);
        link.href = `#${panel.id}`;
        return link;
      });
      fill(nav, ...links);
    });
  });
  return nav;
}

export function mountHeader(page: Page): void {
  const { recording } = page;
  document.title = `${recording.processes.at(0)?.name ?? recording.command} · mprofiler`;
  const theme = followTheme(() => page.announce("look"));
  const totals = [recording.inspected ? "an inspection" : formatDuration(recording.duration)];
  if (recording.tracesAllocations) {
    const about = recording.sampled ? "about " : "";
    totals.push(about + counted(recording.allocations, "allocation"));
    totals.push(`${about}${formatSize(recording.peakLive)} live at most`);
    totals.push(`${about}${formatSize(recording.unfreedBytes)} unfreed`);
  }
  if (recording.exitStatus) totals.push(`exit status ${recording.exitStatus}`);

  const hasNone = recording.tracesAllocations && recording.allocations === 0;
  const warnings = [...(hasNone ? ["No allocation was recorded."] : []), ...recording.labels];
  document.body.append(
    h(
      "header",
      "title",
      h("span", "brand", "mprofiler"),
      titled(recording.command, h("h1", "", recording.command)),
      h("span", "muted totals", totals.join(" · ")),
      button("◐", "Switch between light and dark", theme.toggle),
    ),
    h(
      "div",
      "selection",
      h(
        "div",
        "",
        recording.processes.length > 1 && processChooser(page),
        !recording.inspected && momentChooser(page),
        siteChip(page),
        panelLinks(page),
      ),
      page.alert,
    ),
    h("div", "warnings", ...warnings.map((warning) => h("p", "banner", warning))),
  );
}
