// The lines of the ledger, from the bottom of a stack to its top. docs/ledger.md defines them.

export const LEDGER_LINES = [
  { name: "live", meaning: "asked for, in use" },
  { name: "overhead", meaning: "headers, rounding" },
  { name: "pinned", meaning: "free, beside live blocks" },
  { name: "retained", meaning: "free pages, not returned" },
  { name: "other", meaning: "outside the heap" },
] as const;
