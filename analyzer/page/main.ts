import "./ui/theme.css";
import "./ui/page.css";
import "./views/views.css";

import { Source } from "./data/source";
import { mountHeapMap } from "./map/heap_map";
import { Page } from "./page";
import { mount as mountLeaks } from "./sections/leaks_section";
import { mount as mountWaits } from "./sections/waits_section";
import { mount as mountWhatif } from "./sections/whatif_section";
import { h } from "./ui/dom";
import { DEFAULT_VIEW, readAddress } from "./view";
import { mountAbout } from "./views/about";
import { mountFindings } from "./views/findings";
import { mountFlame } from "./views/flame";
import { mountHeader } from "./views/header";
import { addHeapLanes } from "./views/heap_lanes";
import { mountHistograms } from "./views/histograms";
import { mountReplay } from "./views/replay";
import { addSeriesLanes } from "./views/series_lanes";
import { mountSiteTable } from "./views/site_table";
import { mountTimeline } from "./views/timeline";

// Those that have a panel, by the names that PageData::sections gives them.
const SECTIONS: Record<string, ((page: Page, data: never) => void) | undefined> = {
  leaks: mountLeaks,
  waits: mountWaits,
  whatif: mountWhatif,
};

// In milliseconds, between two questions to a server that follows a recording.
const NEWS_PAUSE = 500;

async function mountSections(page: Page): Promise<void> {
  for (const name of page.recording.sections) {
    const part = await page.source.loadIfThere(`section/${name}`);
    try {
      if (!part.has("json"))
        throw new Error(part.texts("error").at(0) ?? "This section did not fit into the report; use manalyze serve.");
      const data = part.json();
      SECTIONS[name]?.(page, data as never);
      Object.assign(page.sections, { [name]: data });
    } catch (error) {
      page.addPanel(`${name}-failure`, name).append(h("p", "banner", error instanceof Error ? error.message : ""));
    }
  }
  page.announce("sections", "look");
}

/** The sections are made once the recording has ended. */
async function followRecording(page: Page): Promise<void> {
  let complaint: string | null = null;
  while (page.source.isUnderWay) {
    await new Promise((resolve) => setTimeout(resolve, NEWS_PAUSE));
    const isCopying = getSelection()?.type === "Range" && document.activeElement?.tagName !== "INPUT";
    if (document.hidden || isCopying || document.body.classList.contains("busy")) continue;
    try {
      await page.renew();
      if (page.alert.textContent === complaint) page.alert.textContent = "";
    } catch (error) {
      page.complain(error);
      complaint = page.alert.textContent;
    }
  }
  page.run(() => mountSections(page));
}

async function open(): Promise<void> {
  const page = new Page(await Source.open());
  const { inspected } = page.recording;
  mountHeader(page);
  document.body.append(page.panels);
  mountFindings(page);
  if (!inspected) {
    mountTimeline(page);
    addHeapLanes(page);
    addSeriesLanes(page);
  }
  mountHeapMap(page);
  if (!inspected) mountReplay(page);
  mountFlame(page);
  mountSiteTable(page);
  mountHistograms(page);
  mountAbout(page);
  new ResizeObserver(onWidthChange(() => page.announce("look"))).observe(page.panels);

  page.run(async () => {
    await page.show(readAddress()).catch((error: unknown) => {
      page.complain(error);
      return page.show(DEFAULT_VIEW);
    });
    addEventListener("popstate", () => page.choose(readAddress()));
    void followRecording(page);
    document.body.dataset.ready = performance.now().toFixed(0);
  });
}

function onWidthChange(changed: () => void): ResizeObserverCallback {
  let width: number | undefined;
  return ([{ contentRect }]) => {
    if (width !== undefined && width !== contentRect.width) requestAnimationFrame(changed);
    width = contentRect.width;
  };
}

open().catch((error: unknown) => {
  document.body.prepend(h("p", "banner failure", `This report cannot be opened: ${String(error)}`));
});
