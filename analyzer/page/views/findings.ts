// The first panel: how much memory there is at the selected moment, what it is, and what to do.

import "./findings.css";

import { NOTABLE, notableFindings } from "../data/moment";
import { describeScope } from "../data/scope";
import type { Explanation, Facts, Finding, Memory } from "../data/types";
import type { Page } from "../page";
import { siteElement, stackElement } from "../ui/code";
import { button, clickable, type Content, fill, h, titled } from "../ui/dom";
import { meter, prose, tag } from "../ui/figures";
import { counted, formatDuration, formatEvent, formatSize } from "../ui/format";
import { colourOfCause, labelOfCause } from "./causes";
import { headline, kindsFigure, ledgerFigure } from "./memory_figures";
import { remediesElement } from "./remedies";

const FINDINGS_AT_FIRST = 3;
const PROCESSES_SHOWN = 5;

/** Much live data often comes from many sites, which must not push the causes out of view. */
function firstFindings(explanation: Explanation, { ledger }: Facts): Finding[] {
  const notable = notableFindings(explanation, ledger);
  const isCause = ({ cause }: Finding, rank: number): boolean => cause !== "live_data" || rank === 0;
  const first = [...notable.filter(isCause), ...notable.filter((finding, rank) => !isCause(finding, rank))];
  return notable.filter((finding) => first.indexOf(finding) < FINDINGS_AT_FIRST);
}

function notesOn(page: Page, { ofOneProcess, explained, unexplained }: Explanation, facts: Facts): string[] {
  const isNarrower = ofOneProcess && !page.scope && (facts.memory?.processes ?? 0) > 1;
  return [
    isNarrower ? `At this moment the file has the findings of ${page.processLabel} alone.` : "",
    unexplained >= Math.max(NOTABLE, explained / 50) ? `${formatSize(unexplained)} is unexplained.` : "",
    ...facts.notes,
    ...(facts.memory?.notes ?? []),
  ];
}

function findingCard(page: Page, finding: Finding, whole: number): HTMLElement {
  const { names } = page;
  const selected = page.site === finding.site;
  const ink = colourOfCause(finding.cause);
  const holds = `holds ${formatSize(finding.liveBytes)} in ${counted(finding.liveBlocks, "block")}`;
  const overlaps = finding.overlaps.map((cause) => `“${labelOfCause(cause)}”`).join(" and ");
  const isUnlit = selected && page.moment?.layout && !page.moment.hasBlockOf(finding.site);
  const card = h(
    "div",
    selected ? "card finding selected" : "card finding",
    h("div", "amount", h("b", "", formatSize(finding.bytes)), meter(finding.bytes, whole, ink)),
    h(
      "div",
      "",
      h(
        "div",
        "card-title finding-title",
        siteElement(names.site(finding.site)),
        titled(finding.cause, tag(labelOfCause(finding.cause), ink)),
        finding.liveBlocks > 0 && h("span", "muted", holds),
        finding.processes > 1 && h("span", "muted", `in ${finding.processes} processes`),
        overlaps !== "" && h("span", "muted", `overlaps with ${overlaps}`),
      ),
      h("p", "", ...prose(finding.remedy)),
      selected && stackElement(names.stack(finding.stack, finding.site), finding.site, 8),
      isUnlit &&
        h("div", "note", "It has no live block in the heap that is shown, so the map has nothing to light up."),
    ),
  );
  return clickable(card, () => page.toggleSite(finding.site));
}

function largestProcesses(page: Page, memory: Memory | null): Content {
  if (!memory || memory.processes < 2) return null;
  const rows = memory.shares.slice(0, PROCESSES_SHOWN).flatMap((share) => {
    const process = page.recording.processes.find(({ id }) => id === share.process);
    if (!process) return [];
    const scope = { pid: process.pid, process };
    const isChosen = page.scope?.process === process;
    const cells = [share.pss, share.private].map((bytes) => h("td", "number", formatSize(bytes)));
    const row = h("tr", isChosen ? "selected" : "", h("td", "", describeScope(scope)), ...cells);
    return [
      titled(
        process.command,
        clickable(row, () => page.chooseScope(isChosen ? null : scope)),
      ),
    ];
  });
  const title = memory.processes > rows.length ? `Largest of ${memory.processes} processes` : "Processes";
  const head = h("tr", "", h("th", "", title), h("th", "number", "Share (PSS)"), h("th", "number", "Private"));
  return h("table", "processes", h("thead", "", head), h("tbody", "", ...rows));
}

function describeMoment(page: Page): string {
  const { inspected } = page.recording;
  const { opened, moment } = page.selection;
  const ledger = moment?.facts.ledger;
  const estimated = inspected ? "estimated from the core" : "estimated between two residency samples";
  const place = opened && !inspected && `at ${formatDuration(opened.time)}, ${formatEvent(opened.position)}`;
  return [place, ledger && (ledger.measured ? "measured" : estimated)].filter(Boolean).join(" · ");
}

export function mountFindings(page: Page): void {
  if (!page.recording.tracesAllocations && !page.recording.inspected) return;
  const when = h("span", "muted");
  const body = h("div");
  page.addPanel("findings", "Findings", when).append(body);
  let showsAll = false;

  function findingCards(explanation: Explanation, facts: Facts): Content[] {
    const first = firstFindings(explanation, facts);
    const rest = explanation.findings.length - first.length;
    const more = `Show ${counted(rest, first.length > 0 ? "more finding" : "small finding")}`;
    const toggle = button(showsAll ? "Show fewer" : more, "", () => {
      showsAll = !showsAll;
      render();
    });
    toggle.className = "link";
    const shown = showsAll ? explanation.findings : first;
    return [...shown.map((finding) => findingCard(page, finding, explanation.explained)), rest > 0 && toggle];
  }

  function content(): Content[] {
    const { moment, explanation, process } = page;
    if (!moment || !explanation) {
      const reason = process ? "this file holds no moment of this process" : "the trace holds no process";
      return [h("p", "muted", `No ledger, blame or heap map: ${reason}.`)];
    }
    const { facts } = moment;
    const [kinds, ledger] = [kindsFigure(explanation, facts.ledger), ledgerFigure(page, facts)];
    const cards = findingCards(explanation, facts);
    const figures = kinds.length > 0 ? [...kinds, ...cards, h("hr"), ...ledger] : [...ledger, ...cards];
    return [
      headline(explanation, facts),
      h(
        "div",
        "columns",
        h("div", "", h("h3", "", "What it is"), ...figures),
        h("div", "", remediesElement(page), largestProcesses(page, facts.memory)),
      ),
      ...notesOn(page, explanation, facts).map((note) => h("p", "note", note)),
    ];
  }

  function render(): void {
    // The timeline below must stay under the pointer that clicked it.
    const before = document.querySelector("#timeline:hover") && body.getBoundingClientRect();
    body.style.minHeight = before ? `${before.height}px` : "";
    when.textContent = describeMoment(page);
    fill(body, ...content());
    if (before) scrollBy(0, body.getBoundingClientRect().bottom - before.bottom);
  }
  page.on(["moment", "site", "sections"], render);
}
