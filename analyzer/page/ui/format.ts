// Numbers as manalyze prints them.

/** As printf rounds: a value that lies exactly halfway goes to the even digit, where toFixed would round it up. */
function fixed(value: number, decimals: number): string {
  const MORE = 40;
  const cut = value
    .toFixed(decimals + MORE)
    .slice(0, -MORE)
    .replace(/\.$/, "");
  const isHalfway = value.toFixed(decimals + MORE).endsWith("5".padEnd(MORE, "0"));
  return isHalfway && /[02468]$/.test(cut) ? cut : value.toFixed(decimals);
}

export function formatSize(bytes: number): string {
  const units = ["KiB", "MiB", "GiB", "TiB", "PiB"];
  if (Math.abs(bytes) < 1024) return `${Math.round(bytes)} B`;
  let unit = 1;
  // What would round to 1024.0 takes the next unit.
  while (unit < units.length && Math.abs(bytes) / 1024 ** unit >= 1023.95) unit++;
  return `${fixed(bytes / 1024 ** unit, 1)} ${units[unit - 1]}`;
}

/** For axes: "4 KiB", not "4.0 KiB". */
export function formatRoundSize(bytes: number): string {
  return formatSize(bytes).replace(".0 ", " ");
}

export function formatDuration(nanoseconds: number): string {
  const length = Math.abs(nanoseconds);
  if (length < 1e3) return `${Math.round(nanoseconds)} ns`;
  if (length < 999.5e3) return `${fixed(nanoseconds / 1e3, 0)} µs`;
  if (length < 999.95e6) return `${fixed(nanoseconds / 1e6, 1)} ms`;
  if (length < 120e9) return `${fixed(nanoseconds / 1e9, 2)} s`;
  return length < 7200e9 ? `${fixed(nanoseconds / 60e9, 1)} min` : `${fixed(nanoseconds / 3600e9, 1)} h`;
}

const COUNT = new Intl.NumberFormat("en-US", { maximumFractionDigits: 0 });
const COMPACT = new Intl.NumberFormat("en-US", { notation: "compact", maximumSignificantDigits: 3 });

export function formatCount(count: number): string {
  return COUNT.format(count);
}

/** "1.25M". */
export function formatCompact(value: number): string {
  return COMPACT.format(value);
}

/** "1 block", "2 blocks". */
export function counted(count: number, noun: string): string {
  return `${formatCount(count)} ${noun}${count === 1 ? "" : "s"}`;
}

export function formatShare(part: number, whole: number): string {
  return `${fixed(whole ? (100 * part) / whole : 0, 0)}%`;
}

export function formatAddress(address: number): string {
  return `0x${address.toString(16)}`;
}

/** As `--at event:N` counts. */
export function formatEvent(position: number): string {
  return position < 1 ? "start" : `event ${formatCount(position - 1)}`;
}
