// The pieces that findings, remedies and holders are all made of.

import { type Content, h, swatch, titled } from "./dom";
import { formatShare, formatSize } from "./format";
import { type ColourName, cssColour } from "./theme";

export function meter(part: number, whole: number, ink: ColourName): HTMLElement {
  const filled = h("i");
  filled.style.width = `${Math.min(100, (100 * part) / Math.max(1, whole))}%`;
  filled.style.background = cssColour(ink);
  return h("span", "meter", filled);
}

export function tag(text: string, ink: ColourName): HTMLElement {
  const element = h("span", "tag", text);
  element.style.setProperty("--ink", cssColour(ink));
  return element;
}

export interface Share {
  name: string;
  bytes: number;
  ink: ColourName;
  meaning?: string;
  /** Shown on hover. */
  detail?: string;
}

export function shareKey({ name, bytes, ink, meaning, detail }: Share): HTMLElement {
  const figure = swatch(cssColour(ink), `${name} `, h("b", "", formatSize(bytes)));
  return titled(detail ?? "", h("div", "", figure, meaning && h("div", "muted", meaning)));
}

export function shareBar(shares: Share[], whole: number): HTMLElement {
  const parts = shares
    .filter(({ bytes }) => bytes > 0)
    .map(({ name, bytes, ink }) => {
      const part = titled(`${name}: ${formatShare(bytes, whole)}`, h("div"));
      part.style.flexGrow = String(bytes);
      part.style.background = cssColour(ink);
      return part;
    });
  return h("div", "share-bar", ...parts);
}

/** A sentence of manalyze. Its `commands` and SETTINGS=... are set as code, which one click selects. */
export function prose(text: string): Content[] {
  const pieces = text.split(/(`[^`]+`|\b[A-Z][A-Z\d_]+=\S*[^\s.,;](?: [A-Z][A-Z\d_]+=\S*[^\s.,;])*)/);
  return pieces.map((piece, index) => (index % 2 ? h("code", "literal", piece.replaceAll("`", "")) : piece));
}
