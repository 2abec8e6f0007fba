// All that the reader has chosen, as one value. The page's address holds it, so a reload, Back and a link restore it.

/** Each is text, and empty for the default. */
export interface View {
  /** The scope: "all", or what `keyOf` in data/scope.ts gives. */
  process: string;
  /** A MOMENT of the command line. */
  at: string;
  /** What `Names.keyOf` gives. */
  site: string;
  /** The ends of the timeline, each a time or `event:N`. */
  from: string;
  to: string;
  /** "time" or "events". */
  axis: string;
  /** Of the flame graph. */
  metric: string;
}

export const DEFAULT_VIEW: View = { process: "", at: "", site: "", from: "", to: "", axis: "", metric: "" };
const KEYS = Object.keys(DEFAULT_VIEW) as (keyof View)[];

export function readAddress(): View {
  const given = new URLSearchParams(location.hash.slice(1));
  return { ...DEFAULT_VIEW, ...Object.fromEntries(KEYS.map((key) => [key, given.get(key) ?? ""])) };
}

function fragmentOf(view: View): string {
  const chosen = new URLSearchParams(KEYS.filter((key) => view[key]).map((key) => [key, view[key]]));
  return `#${chosen.toString().replaceAll("%3A", ":")}`;
}

/** With "push", Back returns to the view before. */
export function writeAddress(view: View, how: "push" | "replace"): void {
  if (fragmentOf(view) === fragmentOf(readAddress())) return;
  history[`${how}State`](null, "", fragmentOf(view));
}
