// Every site with every metric, sortable.

import type { Location } from "../data/names";
import { type Profile, weightsBySite } from "../data/profile";
import type { Page } from "../page";
import { siteElement } from "../ui/code";
import { button, clickable, fill, h, searchBox, titled } from "../ui/dom";
import { counted } from "../ui/format";

const ROWS_AT_FIRST = 12;
const BY_NAME = "site";

interface Column {
  profile: Profile;
  weights: Map<number, number>;
}

const searchedText = (site: Location): string =>
  `${site.function} ${site.file}:${site.line} ${site.module}`.toLowerCase();

/** Whose figures the columns hold. */
function scopeNote(page: Page, columns: Column[]): string {
  const { scopeLabel } = page;
  const narrower = columns.filter(({ profile }) => page.labelOf(profile) !== scopeLabel);
  const titles = new Intl.ListFormat("en").format(narrower.map(({ profile }) => profile.metric.title));
  if (page.selection.usage.isLeftOut) return "The columns of the whole run are not in this file; use manalyze serve.";
  return titles && `${titles} are of ${page.processLabel}, and the other columns of ${scopeLabel}.`;
}

function weightCell({ profile, weights }: Column, site: number): HTMLElement {
  const weight = weights.get(site) ?? 0;
  const cell = h("td", weight ? "number" : "number muted", weight ? profile.metric.format(weight) : "·");
  cell.style.setProperty("--share", `${(100 * weight) / Math.max(1, profile.total)}%`);
  if (profile.metric.name === "waste") cell.style.setProperty("--ink", "var(--pinned)");
  return cell;
}

export function mountSiteTable(page: Page): void {
  let columns: Column[] = [];
  let order = { key: "", reversed: false };
  let filter = "";
  let limit = ROWS_AT_FIRST;

  const search = searchBox("Filter sites", (text) => {
    filter = text.toLowerCase();
    render();
  });
  const count = h("span", "muted");
  const table = h("table");
  const more = button("Show more", "", () => {
    limit *= 4;
    render();
  });
  more.className = "link";
  const panel = page.addPanel("sites", "Sites", count, h("span", "spacer"), search);
  const note = h("p", "note");
  panel.append(h("div", "wide", table), more, note);
  panel.hidden = true;

  function render(): void {
    const { names } = page;
    const wanted = order.key || page.defaultProfile?.metric.name;
    const sorted = columns.find(({ profile }) => profile.metric.name === wanted);
    const key = sorted?.profile.metric.name ?? BY_NAME;
    const sites = [...new Set(columns.flatMap(({ weights }) => [...weights.keys()]))].filter((site) =>
      searchedText(names.site(site)).includes(filter),
    );
    sites.sort((one, other) =>
      sorted
        ? (sorted.weights.get(other) ?? 0) - (sorted.weights.get(one) ?? 0)
        : names.site(one).short.localeCompare(names.site(other).short),
    );
    if (order.reversed) sites.reverse();

    const heading = (name: string, title: string, meaning: string): HTMLElement => {
      const cell = titled(meaning, h("th", name === BY_NAME ? "" : "number", title));
      if (name === key) cell.ariaSort = order.reversed === (name === BY_NAME) ? "descending" : "ascending";
      return clickable(cell, () => {
        order = { key: name, reversed: name === key && !order.reversed };
        render();
      });
    };
    const row = (site: number): HTMLElement => {
      const cells = [h("td", "", siteElement(names.site(site))), ...columns.map((column) => weightCell(column, site))];
      return clickable(h("tr", site === page.site ? "selected" : "", ...cells), () => page.toggleSite(site));
    };
    const headings = columns.map(({ profile: { metric } }) => heading(metric.name, metric.title, metric.meaning));
    const shown = sites.filter((site, rank) => rank < limit || site === page.site);
    fill(
      table,
      h("thead", "", h("tr", "", heading(BY_NAME, "Site", ""), ...headings)),
      h("tbody", "", ...shown.map(row)),
    );
    const found = `${counted(sites.length, "site")}${page.scopeLabel && ` in ${page.scopeLabel}`}`;
    count.textContent = sites.length > 0 ? `${found}; choose one to light it up in every view` : found;
    note.textContent = scopeNote(page, columns);
    more.hidden = sites.length <= limit;
  }

  page.on(["moment", "usage"], () => {
    columns = page.profiles.map((profile) => ({ profile, weights: weightsBySite(profile) }));
    panel.hidden = !page.scope && columns.every(({ weights }) => weights.size === 0);
    render();
  });
  page.on(["site"], render);
}
