// What to do: the last result of `manalyze advise`, and what the leaks and the findings themselves suggest.

import type { Advice, Remedy } from "../data/types";
import type { Page } from "../page";
import { type Content, h } from "../ui/dom";
import { prose, tag } from "../ui/figures";
import { formatDuration, formatSize } from "../ui/format";

const KINDS = { setting: "no change of code", call: "one call", code: "a change of code" };
const REMEDIES_AT_FIRST = 3;

function remedyCard(remedy: Remedy): HTMLElement {
  const saving = h("b", "", `${remedy.checked ? "Saves" : "Saves up to"} ${formatSize(remedy.saves)}`);
  const basis = remedy.checked ? tag("checked by replay", "series-2") : tag("not checked", "other");
  return h(
    "li",
    "card",
    h("div", "card-title", saving, basis, h("span", "muted", KINDS[remedy.kind])),
    h("p", "", ...prose(remedy.text), " ", h("span", "muted", remedy.cost?.text ?? "")),
  );
}

/** `step` is a clause of the summary, in which the findings lie below it. */
function stepCard(step: string): Content {
  const sentence = `${step.charAt(0).toUpperCase()}${step.slice(1)}.`
    .replace(" as below", " as its finding says")
    .replace("the causes below", "the findings");
  return step !== "" && h("li", "card", h("p", "step", ...prose(sentence)));
}

/** A mark and the sample before it show the same heap. */
function isOfMoment({ moment }: Advice, page: Page): boolean {
  return moment.pid === page.process?.pid && Math.abs(moment.position - (page.moment?.facts.position ?? 0)) <= 1;
}

function adviceContent({ remedies, verdict, notes }: Advice, first: Content): Content[] {
  const cards = remedies.map(remedyCard);
  const rest = cards.splice(REMEDIES_AT_FIRST);
  return [
    h("ol", "cards", first, ...cards),
    rest.length > 0 && h("details", "", h("summary", "note", `${rest.length} more`), h("ol", "cards", ...rest)),
    ...[verdict, ...notes].map((note) => h("p", "note", ...prose(note))),
  ];
}

export function remediesElement(page: Page): HTMLElement {
  const { advice, leaks } = page.sections;
  const opening = page.explanation?.opening;
  const current = advice && isOfMoment(advice, page) ? advice : null;
  // As in the summary, a leak comes first where live data is what there is most of, and then the advice.
  const isAboutLiveData = opening?.kinds[0].cause === "live_data" && leaks?.moment.process === page.process?.id;
  const own = current && current.why_unchecked === null ? opening?.stepAfterReplays : opening?.step;
  const step = (isAboutLiveData && leaks?.step) || (current?.remedies.length ? "" : (own ?? ""));

  const element = h("aside", "", h("h3", "", "What to do"));
  element.id = "advice";
  const add = (...content: Content[]): void => element.append(h("div", "", ...content));
  if (step === "" && !current?.remedies.length) add(h("p", "card muted", "Nothing stands out to fix at this moment."));
  add(...(current ? adviceContent(current, stepCard(step)) : [h("ol", "cards", stepCard(step))]));
  if (advice && !current && advice.remedies.length > 0) {
    const { pid, time, name } = advice.moment;
    const when = page.recording.inspected ? "" : ` at ${formatDuration(time)} (${name})`;
    add(h("h3", "muted", `For process ${pid}${when}`), ...adviceContent(advice, null));
  }
  if (!advice && !page.recording.inspected && !page.source.isUnderWay && step !== "") {
    add(h("p", "note", ...prose("`manalyze advise` measures savings by replay. The next report then shows them.")));
  }
  return element;
}
