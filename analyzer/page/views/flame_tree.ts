// A profile's stacks, merged by function. Functions of one name in other modules or files stay apart.

import { type Location, type Names, NO_FRAMES } from "../data/names";
import type { Profile } from "../data/profile";

export interface FlameNode {
  location: Location;
  weight: number;
  depth: number;
  parent: FlameNode | null;
  children: Map<string, FlameNode>;
  /** For a frame that is some stack's site: the weights of its sites, which differ in their lines. */
  sites?: Map<number, number>;
}

// No one scrolls further, and a canvas has a largest height.
const DEEPEST = 400;

const named = (name: string): Location => ({ ...NO_FRAMES, function: name, short: name });

const keyOf = (location: Location): string => [location.function, location.module, location.file].join("\n");

function childOf(parent: FlameNode, location: Location): FlameNode {
  const key = keyOf(location);
  let child = parent.children.get(key);
  if (!child) {
    child = { location, weight: 0, depth: parent.depth + 1, parent, children: new Map() };
    parent.children.set(key, child);
  }
  return child;
}

/** A CPU sample stops the program at any instruction. Without a symbol, each would make a frame of its own. */
function mergeInterrupted(frames: Location[]): void {
  const index = frames.findIndex(({ kernel }) => !kernel);
  if (index < 0 || !frames[index].bare) return;
  const name = `[${frames[index].module}]`;
  frames[index] = { ...frames[index], function: name, short: name };
}

/** An inverted tree starts at the leaves. */
export function buildFlameTree(profile: Profile, names: Names, inverted: boolean): FlameNode {
  const root: FlameNode = {
    location: named("all"),
    weight: profile.total,
    depth: 0,
    parent: null,
    children: new Map(),
  };
  let rest = profile.total;
  for (const { stack, site, weight } of profile.entries) {
    const frames = names.stack(stack, site, profile.metric.sampled);
    if (profile.metric.name === "cpu") mergeInterrupted(frames);
    const own = frames.find((frame) => frame.site === site);
    if (!inverted) frames.reverse();
    if (frames.length > DEEPEST) frames.splice(DEEPEST / 2, frames.length - DEEPEST, named("[frames left out]"));
    let node = root;
    for (const frame of frames) {
      node = childOf(node, frame);
      node.weight += weight;
      if (frame === own) (node.sites ??= new Map()).set(site, (node.sites.get(site) ?? 0) + weight);
    }
    rest -= weight;
  }
  if (rest > 0) childOf(root, named("[lighter sites]")).weight = rest;
  return root;
}

/** The node that has the same path in another tree. */
export function sameNodeIn(root: FlameNode, { parent, location }: FlameNode): FlameNode | undefined {
  return parent ? sameNodeIn(root, parent)?.children.get(keyOf(location)) : root;
}

/** The weight of the stacks that have a matching frame. */
export function matchingWeight(node: FlameNode, matches: (node: FlameNode) => boolean): number {
  if (node.parent && matches(node)) return node.weight;
  let weight = 0;
  for (const child of node.children.values()) weight += matchingWeight(child, matches);
  return weight;
}
