// The memory of all processes, the ledger and the findings at the selected moment.

import { NOTABLE, notableFindings } from "../data/moment";
import type { Facts, Finding, Ledger, Memory } from "../data/types";
import type { Page } from "../page";
import { siteElement, stackElement } from "../ui/code";
import { button, clickable, type Content, fill, h, swatch, titled } from "../ui/dom";
import { counted, formatCount, formatDuration, formatEvent, formatShare, formatSize } from "../ui/format";
import { cssColour } from "../ui/theme";
import { LEDGER_LINES } from "./ledger_lines";

const FINDINGS_AT_FIRST = 3;

const CAUSES: Record<string, string> = {
  pins_pages: "pins pages",
  blocks_trim: "blocks trimming",
  raised_threshold: "raised the mmap threshold",
  left_holes: "left holes",
  live_data: "live data",
  not_purged: "not purged",
  huge_pages: "huge pages",
  thread_stacks: "thread stacks",
  shared_memory: "shared memory",
  file_pages: "file pages",
  copied_pages: "copied after fork",
};

function memoryHeadline(memory: Memory): HTMLElement {
  const kinds = { anonymous: memory.anon, shared: memory.shared, "of files": memory.file, swapped: memory.swap };
  const parts = Object.entries(kinds).filter(([, bytes]) => bytes > 0);
  parts.sort((one, other) => other[1] - one[1]);
  return h(
    "p",
    "headline",
    !memory.measured && "About ",
    h("b", "", formatSize(memory.total)),
    memory.processes > 1 ? ` in ${formatCount(memory.processes)} processes: ` : " in all: ",
    `${parts.map(([kind, bytes]) => `${formatSize(bytes)} ${kind}`).join(", ")}.`,
    h("span", "muted", memory.notes.map((note) => ` ${note}`).join("")),
  );
}

/** Much live data often comes from many sites, which must not push the causes out of view. */
function firstFindings(facts: Facts): Finding[] {
  const isMoreLiveData = ({ cause }: Finding, rank: number): boolean => cause === "live_data" && rank > 0;
  return notableFindings(facts)
    .filter((finding, rank) => !isMoreLiveData(finding, rank))
    .slice(0, FINDINGS_AT_FIRST);
}

function limitsOfFindings({ memory, ofOneProcess, explained, unexplained }: Facts): string[] {
  const notes: string[] = [];
  if (ofOneProcess && memory && memory.processes > 1) notes.push("These findings are of the selected process alone.");
  if (unexplained >= Math.max(NOTABLE, explained / 50)) notes.push(`${formatSize(unexplained)} is unexplained.`);
  return notes;
}

function headline(facts: Facts, ledger: Ledger): HTMLElement {
  const [rss, live, waste] = [ledger.rss_anon, ledger.live, ledger.waste].map(formatSize);
  const after = ledger.waste < NOTABLE ? null : (facts.afterTrim ?? facts.afterPurge);
  const action = facts.afterTrim === null ? "A purge" : "malloc_trim(0)";
  return h(
    "p",
    "headline",
    h("b", "", rss),
    facts.memory && facts.memory.processes > 1
      ? " of anonymous memory in this process, for "
      : " of anonymous memory for ",
    h("b", "", live),
    " of live data. ",
    ledger.waste < NOTABLE ? "Only " : "",
    h("b", ledger.waste < NOTABLE ? "" : "waste", `${waste} (${formatShare(ledger.waste, ledger.rss_anon)})`),
    " is waste: free, but still resident.",
    after !== null && h("span", "muted", ` ${action} would leave ${formatSize(after)}.`),
  );
}

function itemsOfOther(ledger: Ledger, least: number): string {
  const items = Object.entries(ledger.other_items).filter(([, bytes]) => bytes >= least);
  items.sort((one, other) => other[1] - one[1]);
  return items.map(([name, bytes]) => `${name} ${formatSize(bytes)}`).join(", ");
}

function outsideTheHeap(ledger: Ledger): Content {
  if (ledger.other < Math.max(4 * NOTABLE, ledger.rss_anon / 3)) return null;
  return h(
    "p",
    "headline",
    h("b", "", `${formatSize(ledger.other)} (${formatShare(ledger.other, ledger.rss_anon)})`),
    ` is outside the heap: ${itemsOfOther(ledger, ledger.other / 20)}.`,
  );
}

function ledgerElements(ledger: Ledger): Content[] {
  const bar = h("div", "ledger-bar");
  const keys = h("div", "ledger-keys");
  const addKey = (name: Parameters<typeof cssColour>[0], bytes: number, meaning: string): HTMLElement => {
    const figure = swatch(cssColour(name), `${name} `, h("b", "", formatSize(bytes)));
    return keys.appendChild(h("div", `key-${name}`, figure, h("div", "muted", meaning)));
  };
  for (const { name, meaning } of LEDGER_LINES) {
    addKey(name, ledger[name], meaning).title = name === "other" ? itemsOfOther(ledger, 1) : "";
    if (ledger[name] === 0) continue;
    const part = titled(`${name}: ${formatShare(ledger[name], ledger.rss_anon)}`, h("div"));
    part.style.flexGrow = String(ledger[name]);
    part.style.background = cssColour(name);
    bar.append(part);
  }
  if (ledger.untouched >= NOTABLE) addKey("untouched", ledger.untouched, "live, but not resident");
  return [bar, keys];
}

function findingCard(page: Page, finding: Finding, facts: Facts): HTMLElement {
  const { names } = page.source;
  const selected = page.site === finding.site;
  const meter = h("div");
  meter.style.width = `${Math.min(100, (100 * finding.bytes) / Math.max(1, facts.explained))}%`;
  const holds = `holds ${formatSize(finding.liveBytes)} in ${counted(finding.liveBlocks, "block")}`;
  const overlaps = finding.overlaps.map((cause) => `“${CAUSES[cause] ?? cause}”`).join(" and ");
  const card = h(
    "div",
    selected ? "finding selected" : "finding",
    h("div", "amount", h("b", "", formatSize(finding.bytes)), h("div", "meter", meter)),
    h(
      "div",
      "",
      h(
        "div",
        "finding-title",
        siteElement(names.site(finding.site)),
        titled(finding.cause, h("span", "tag", CAUSES[finding.cause] ?? finding.cause)),
        finding.liveBlocks > 0 && h("span", "muted", holds),
        overlaps !== "" && h("span", "muted", `overlaps with ${overlaps}`),
      ),
      h("p", "", finding.remedy),
      selected && stackElement(names.stack(finding.stack, finding.site), finding.site, 8),
    ),
  );
  return clickable(card, () => page.toggleSite(finding.site));
}

function withoutLedger(page: Page): Content[] {
  const { process, moment } = page;
  const holds = moment && `${formatSize(moment.facts.liveBytes)} live in ${counted(moment.facts.liveBlocks, "block")}`;
  const reason = !process
    ? "the trace holds no process"
    : process.whyNoLayout || "this file holds no moment of this process";
  return [
    holds && h("p", "headline", page.recording.sampled && "About ", h("b", "", holds), " at this moment."),
    h("p", "muted", `No ledger, blame or heap map: ${reason}.`),
  ];
}

export function mountFindings(page: Page): void {
  const { tracesAllocations, inspected } = page.recording;
  if (!tracesAllocations && !inspected) return;
  const when = h("span", "muted");
  const body = h("div");
  page.addPanel("findings", "Findings", when).append(body);
  let showAll = false;

  const render = (): void => {
    const facts = page.moment?.facts;
    const ledger = facts?.ledger;
    const estimated = inspected ? "estimated from the core" : "estimated between two residency samples";
    const place = facts && !inspected && `at ${formatDuration(facts.time)}, ${formatEvent(facts.position)}`;
    when.textContent = [place, ledger && (ledger.measured ? "measured" : estimated)].filter(Boolean).join(" · ");
    if (!facts || !ledger) {
      const cards = facts ? firstFindings(facts).map((finding) => findingCard(page, finding, facts)) : [];
      return fill(body, facts?.memory ? memoryHeadline(facts.memory) : null, ...withoutLedger(page), ...cards);
    }

    const large = firstFindings(facts);
    const rest = facts.findings.length - large.length;
    const toggle = button(
      showAll ? "Show fewer" : `Show ${counted(rest, large.length > 0 ? "more finding" : "small finding")}`,
      "",
      () => {
        showAll = !showAll;
        renderTight();
      },
    );
    toggle.className = "link";
    fill(
      body,
      facts.memory && memoryHeadline(facts.memory),
      headline(facts, ledger),
      outsideTheHeap(ledger),
      ...ledgerElements(ledger),
      ...(showAll ? facts.findings : large).map((finding) => findingCard(page, finding, facts)),
      rest > 0 && toggle,
      ...[...limitsOfFindings(facts), ...facts.notes].map((note) => h("p", "note", note)),
    );
  };
  const renderTight = (): void => {
    body.style.minHeight = "";
    render();
  };
  // The timeline below must stay under the pointer that clicked it.
  let shown = false;
  page.on(["moment"], () => {
    const before = body.getBoundingClientRect();
    if (shown) body.style.minHeight = `${before.height}px`;
    render();
    if (shown) scrollBy(0, body.getBoundingClientRect().bottom - before.bottom);
    shown = true;
  });
  page.on(["site"], renderTight);
  render();
}
