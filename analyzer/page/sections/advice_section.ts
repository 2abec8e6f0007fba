// The last result of `manalyze advise`, beside the findings.

import "./advice_section.css";

import type { Place } from "../data/types";
import type { Page } from "../page";
import { h } from "../ui/dom";
import { formatDuration, formatSize } from "../ui/format";

interface Remedy {
  text: string;
  kind: "setting" | "call" | "code";
  saves: number;
  checked: boolean;
  cost: { text: string } | null;
}

interface Advice {
  moment: Place & { pid: number; name: string };
  remedies: Remedy[];
  verdict: string;
  notes: string[];
}

const KINDS = { setting: "no change of code", call: "one call", code: "a change of code" };

function item(remedy: Remedy): HTMLElement {
  const saving = h("b", "", `${remedy.checked ? "Saves" : "Saves up to"} ${formatSize(remedy.saves)}`);
  const basis = `${KINDS[remedy.kind]} · ${remedy.checked ? "checked by replay" : "not checked"}`;
  return h(
    "li",
    "",
    h("p", "", saving, " ", h("span", "muted", basis)),
    h("p", "", remedy.text, " ", h("span", "muted", remedy.cost?.text ?? "")),
  );
}

export function mount(page: Page, data: Advice): void {
  const { moment, remedies, verdict, notes } = data;
  const when = page.recording.inspected ? "" : ` at ${formatDuration(moment.time)} (${moment.name})`;
  const panel = page.addPanel("advice", "What to do", h("span", "muted", `for process ${moment.pid}${when}`));
  panel.append(h("ol", "remedies", ...remedies.map(item)));
  if (verdict) panel.append(h("p", "", verdict));
  panel.append(...notes.map((note) => h("p", "note", note)));
  document.getElementById("findings")?.after(panel);
}
