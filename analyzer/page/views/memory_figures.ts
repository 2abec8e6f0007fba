// How much memory there is at the selected moment, and what it consists of.

import { NOTABLE } from "../data/moment";
import type { Explanation, Facts, Ledger, Memory } from "../data/types";
import type { Page } from "../page";
import { type Content, h } from "../ui/dom";
import { type Share, shareBar, shareKey } from "../ui/figures";
import { counted, formatShare, formatSize } from "../ui/format";
import { colourOfCause } from "./causes";
import { LEDGER_LINES } from "./ledger_lines";

/** "3 MiB of this", largest first. */
function listSizes(
  sizes: Record<string, number>,
  least: number,
  entry: (name: string, size: string) => string,
): string {
  const large = Object.entries(sizes).filter(([, bytes]) => bytes >= least);
  large.sort((one, other) => other[1] - one[1]);
  return large.map(([name, bytes]) => entry(name, formatSize(bytes))).join(", ");
}

const itemsOfOther = (ledger: Ledger, least: number): string =>
  listSizes(ledger.other_items, least, (name, size) => `${name} ${size}`);

/** `said` is the total that the reader has just been told. */
function composition(memory: Memory, said?: number): string {
  const kinds = { anonymous: memory.anon, shared: memory.shared, "of files": memory.file, swapped: memory.swap };
  const parts = listSizes(kinds, 1, (name, size) => `${size} ${name}`);
  const about = memory.measured ? "" : "about ";
  if (said === memory.total) return `That is ${about}${parts}.`;
  const whose = memory.processes > 1 ? `All ${memory.processes} processes hold` : "In all it holds";
  return `${whose} ${about}${formatSize(memory.total)}: ${parts}.`;
}

/** The sentence that the summary opens with. */
export function headline({ opening }: Explanation, { memory }: Facts): Content {
  return h(
    "div",
    "headline",
    opening && h("p", "answer", `${opening.subject} `, h("b", "", formatSize(opening.total)), `, ${opening.what}.`),
    memory && h("p", "muted", composition(memory, opening?.total)),
  );
}

/** Of all that the findings explain. Where that is little more than the ledger, the ledger says it better. */
export function kindsFigure({ opening, unexplained }: Explanation, ledger: Ledger | null): Content[] {
  if (!opening || (ledger && opening.total < 1.25 * (ledger.rss_anon - ledger.other) + 4 * NOTABLE)) return [];
  const shares: Share[] = [
    ...opening.kinds.map(({ name, bytes, cause }) => ({ name, bytes, ink: colourOfCause(cause) })),
    { name: "unexplained", bytes: unexplained, ink: "free" },
  ];
  const large = shares.filter(({ bytes }) => bytes >= opening.total / 100);
  return [shareBar(large, opening.total), h("div", "share-keys", ...large.map(shareKey))];
}

function ledgerSentence(facts: Facts, ledger: Ledger, whose: string): HTMLElement {
  const [rss, live, waste] = [ledger.rss_anon, ledger.live, ledger.waste].map(formatSize);
  const isNotable = ledger.waste >= NOTABLE;
  const after = isNotable ? (facts.afterTrim ?? facts.afterPurge) : null;
  const action = facts.afterTrim === null ? "A purge" : "malloc_trim(0)";
  const isMuchOutside = ledger.other >= Math.max(4 * NOTABLE, ledger.rss_anon / 3);
  return h(
    "p",
    "ledger-sentence",
    whose && `${whose} has `,
    h("b", "", rss),
    " of anonymous memory for ",
    h("b", "", live),
    isNotable ? " of live data. " : " of live data. Only ",
    h("b", isNotable ? "waste" : "", `${waste} (${formatShare(ledger.waste, ledger.rss_anon)})`),
    " is waste: free, but still resident.",
    isMuchOutside && ` ${formatSize(ledger.other)} is outside the heap: ${itemsOfOther(ledger, ledger.other / 20)}.`,
    after !== null && h("span", "muted", ` ${action} would leave ${formatSize(after)}.`),
  );
}

export function ledgerFigure(page: Page, facts: Facts): Content[] {
  const { ledger } = facts;
  if (!ledger) {
    const holds = `${page.recording.sampled ? "About " : ""}${formatSize(facts.liveBytes)}`;
    return [
      h("p", "ledger-sentence", h("b", "", holds), ` live in ${counted(facts.liveBlocks, "block")} at this moment.`),
      h("p", "muted", `No ledger, blame or heap map: ${page.process?.whyNoLayout}.`),
    ];
  }
  const lines = LEDGER_LINES.map(({ name, meaning }): Share => {
    return { name, meaning, bytes: ledger[name], ink: name, detail: name === "other" ? itemsOfOther(ledger, 1) : "" };
  });
  const untouched: Share = {
    name: "untouched",
    meaning: "live, but not resident",
    bytes: ledger.untouched,
    ink: "untouched",
  };
  const keys = [...lines, ...(ledger.untouched >= NOTABLE ? [untouched] : [])].map((line) => {
    const key = shareKey(line);
    key.className = `key-${line.name}`;
    return key;
  });
  return [
    ledgerSentence(facts, ledger, page.processLabel),
    shareBar(lines, ledger.rss_anon),
    h("div", "share-keys", ...keys),
  ];
}
