// Weights by stack, for flame graphs and the table of sites.

import { formatCount, formatDuration, formatSize } from "../ui/format";
import type { Part } from "./part";

export interface Metric {
  name: string;
  title: string;
  meaning: string;
  format: (weight: number) => string;
  /** From stack samples: the allocator's frames count too. */
  sampled?: boolean;
  /** It is of the heap that is shown, whatever the scope. */
  ofOneProcess?: boolean;
}

export const METRICS: Metric[] = [
  {
    name: "waste",
    title: "Waste",
    meaning: "Free but resident bytes at the selected moment",
    format: formatSize,
    ofOneProcess: true,
  },
  { name: "live", title: "Live", meaning: "Live bytes at the selected moment", format: formatSize, ofOneProcess: true },
  {
    name: "resident",
    title: "Resident",
    meaning: "Resident bytes of blocks, mappings and stacks at the selected moment",
    format: formatSize,
  },
  { name: "peak", title: "At peak", meaning: "Live bytes when their sum was largest", format: formatSize },
  { name: "unfreed", title: "Unfreed", meaning: "Bytes still live at the end", format: formatSize },
  { name: "bytes", title: "Allocated", meaning: "Bytes requested over the whole run", format: formatSize },
  { name: "calls", title: "Calls", meaning: "Allocations over the whole run", format: formatCount },
  {
    name: "temporary",
    title: "Temporary",
    meaning: "Blocks freed before their thread's next allocation",
    format: formatCount,
  },
  { name: "cpu", title: "CPU", meaning: "CPU samples", format: formatCount, sampled: true },
  { name: "off-cpu", title: "Off CPU", meaning: "Time spent waiting", format: formatDuration, sampled: true },
  { name: "faults", title: "Faults", meaning: "Page faults", format: formatCount, sampled: true },
];

export interface Profile {
  metric: Metric;
  total: number;
  /** Stack 0 stands for those of a site that are not listed. */
  entries: { stack: number; site: number; weight: number }[];
  /** In the trace. */
  stackCount: number;
}

export function readProfiles(part: Part, prefix = ""): Profile[] {
  return METRICS.filter(({ name }) => part.has(`${prefix}${name}.total`)).map((metric) => ({
    metric,
    total: part.number(`${prefix}${metric.name}.total`),
    entries: part.rows(prefix + metric.name, ["stack", "site", "weight"]),
    stackCount: part.number(`${prefix}${metric.name}.stacks`),
  }));
}

export function weightsBySite(profile: Profile): Map<number, number> {
  const weights = new Map<number, number>();
  for (const { site, weight } of profile.entries) weights.set(site, (weights.get(site) ?? 0) + weight);
  return weights;
}
