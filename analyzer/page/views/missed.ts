// Why the moment that is shown is not the one that was chosen.

import type { Coordinate } from "../data/moment_text";
import type { Page } from "../page";
import { formatDuration, formatEvent } from "../ui/format";

export function formatCoordinate({ axis, value }: Coordinate): string {
  return axis === "time" ? formatDuration(value) : formatEvent(value);
}

/** Empty if it is the one. */
export function describeMissed(page: Page): string {
  const { missed, opened, process } = page.selection;
  if (!missed || !opened || !process) return "";
  const { axis, value } = missed;
  const reason =
    value < process.start[axis] || value > process.exit[axis]
      ? `process ${process.pid} was not running then`
      : process.isRead
        ? "the heap was not read then"
        : "the file holds only the moments that are ticked on the axis; manalyze serve opens any";
  return `You chose ${formatCoordinate(missed)}, but this is ${formatCoordinate({ axis, value: opened[axis] })}: ${reason}.`;
}
