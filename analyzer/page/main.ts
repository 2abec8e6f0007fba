import "./ui/theme.css";
import "./ui/page.css";
import "./views/views.css";

import { Source } from "./data/source";
import type { Recording } from "./data/types";
import { mountHeapMap } from "./map/heap_map";
import { Page } from "./page";
import { mount as mountAdvice } from "./sections/advice_section";
import { mount as mountLeaks } from "./sections/leaks_section";
import { mount as mountWaits } from "./sections/waits_section";
import { mount as mountWhatif } from "./sections/whatif_section";
import { h } from "./ui/dom";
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

// By the names that PageData::sections gives them.
const SECTIONS: Record<string, (page: Page, data: never) => void> = {
  advice: mountAdvice,
  leaks: mountLeaks,
  waits: mountWaits,
  whatif: mountWhatif,
};

// Events are timed to about 100 µs, so a run shorter than this says more by event number.
const SHORT_RUN = 20e6;

async function mountSections(page: Page): Promise<void> {
  for (const name of page.recording.sections.filter((section) => section in SECTIONS)) {
    const part = await page.source.loadIfThere(`section/${name}`);
    try {
      if (!part.has("json"))
        throw new Error(part.texts("error").at(0) ?? "This section did not fit into the report; use manalyze serve.");
      SECTIONS[name](page, part.json() as never);
    } catch (error) {
      page.addPanel(`${name}-failure`, name).append(h("p", "banner", error instanceof Error ? error.message : ""));
    }
  }
}

async function open(): Promise<void> {
  const source = new Source();
  const names = source.served ? null : await source.load("names");
  const page = new Page(source, (await source.load("main")).json() as Recording);
  const { recording } = page;
  if (recording.tracesAllocations && recording.duration < SHORT_RUN) page.axis.kind = "position";

  mountHeader(page);
  document.body.append(page.panels);
  mountFindings(page);
  if (!recording.inspected) {
    mountTimeline(page);
    addHeapLanes(page);
  }
  mountHeapMap(page);
  if (!recording.inspected) mountReplay(page);
  mountFlame(page);
  mountSiteTable(page);
  mountHistograms(page);
  new ResizeObserver(onWidthChange(() => page.announce("look"))).observe(page.panels);

  page.run(async () => {
    const first = recording.processes.at(0);
    page.zoomOut();
    await (first ? page.selectProcess(first) : page.selectUsage(true));
    await addSeriesLanes(page);
    await mountSections(page);
    mountAbout(page, names?.number("complete") !== 0);
    page.announce("look");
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
