// How each cause of a finding is named and coloured. docs/service.md defines them.

import type { ColourName } from "../ui/theme";

const CAUSES: Record<string, [label: string, colour: ColourName] | undefined> = {
  pins_pages: ["pins pages", "pinned"],
  blocks_trim: ["blocks trimming", "pinned"],
  raised_threshold: ["raised the mmap threshold", "pinned"],
  left_holes: ["left holes", "pinned"],
  not_purged: ["not purged", "pinned"],
  alignment: ["alignment", "pinned"],
  live_data: ["live data", "live"],
  rounding: ["rounding", "overhead"],
  huge_pages: ["huge pages", "series-6"],
  thread_stacks: ["thread stacks", "age-4"],
  mapping: ["mapping", "age-3"],
  shared_memory: ["shared memory", "series-2"],
  file_pages: ["file pages", "other"],
  copied_pages: ["copied after fork", "series-3"],
};

export const labelOfCause = (cause: string): string => CAUSES[cause]?.[0] ?? cause;
export const colourOfCause = (cause: string): ColourName => CAUSES[cause]?.[1] ?? "other";
