// Builds elements. Strings become text nodes, never markup: names from a traced program can hold anything.

export type Content = Node | string | null | false | undefined;

function present(content: Content[]): (Node | string)[] {
  return content.filter((item): item is Node | string => typeof item === "string" || item instanceof Node);
}

/** `classes` is the element's class attribute. */
export function h<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  classes = "",
  ...content: Content[]
): HTMLElementTagNameMap[Tag] {
  const element = document.createElement(tag);
  if (classes) element.className = classes;
  element.append(...present(content));
  return element;
}

const FOCUSABLE = "button, input, select, summary, [tabindex]";

/** The keyboard's focus passes to the new element with the same text, or else to the one in the same place. */
export function fill(element: Element, ...content: Content[]): void {
  const focusable = (): HTMLElement[] => [...element.querySelectorAll<HTMLElement>(FOCUSABLE)];
  const focused = document.activeElement;
  const place = element.contains(focused) ? focusable().findIndex((other) => other === focused) : -1;
  element.replaceChildren(...present(content));
  if (place < 0) return;
  const now = focusable();
  const isSame = (other?: HTMLElement): boolean =>
    other?.textContent === focused?.textContent && other?.getAttribute("title") === focused?.getAttribute("title");
  const heir = isSame(now.at(place)) ? now[place] : (now.find(isSame) ?? now.at(place) ?? now.at(-1));
  heir?.focus({ preventScroll: true });
}

/** An element that is replaced while the pointer is down on it gets no click. */
export async function untilPointerIsUp(): Promise<void> {
  const PAUSE = 50;
  while (document.body.matches(":active")) await new Promise((resolve) => setTimeout(resolve, PAUSE));
}

export function titled<T extends HTMLElement>(title: string, element: T): T {
  element.title = title;
  return element;
}

export function button(label: string, title: string, action: () => void): HTMLButtonElement {
  const element = titled(title, h("button", "", label));
  element.addEventListener("click", action);
  return element;
}

/** Makes a card or a row act like a button, for the keyboard too. */
export function clickable<T extends HTMLElement>(element: T, action: () => void): T {
  element.tabIndex = 0;
  element.addEventListener("click", () => {
    if (getSelection()?.isCollapsed ?? true) action();
  });
  element.addEventListener("keydown", (event) => {
    if (!["Enter", " "].includes(event.key) || event.target !== element) return;
    event.preventDefault();
    action();
  });
  return element;
}

/** Buttons of which one is pressed. Each option is a value and its label. */
export function choice<T>(options: [T, string][], chosen: T, choose: (value: T) => void): HTMLElement {
  const buttons = options.map(([value, label], index) =>
    button(label, "", () => {
      press(index);
      choose(value);
    }),
  );
  const press = (pressed: number): void => {
    buttons.forEach((element, index) => (element.ariaPressed = String(index === pressed)));
  };
  press(options.findIndex(([value]) => value === chosen));
  return h("span", "choice", ...buttons);
}

export interface MenuEntry {
  label: string;
  selected: boolean;
  disabled?: boolean;
  choose?: () => void;
}

/** A `select` that stays in the page, so that it keeps the focus, and stays open while its entries are the same. */
export function menu(id: string): { element: HTMLSelectElement; set: (entries: MenuEntry[]) => void } {
  const element = h("select");
  element.id = id;
  let current: MenuEntry[] = [];
  element.addEventListener("change", () => current[element.selectedIndex].choose?.());
  const set = (entries: MenuEntry[]): void => {
    const labels = (of: MenuEntry[]): string => of.map(({ label }) => label).join("\n");
    if (labels(entries) !== labels(current)) {
      fill(
        element,
        ...entries.map(({ label, disabled = false }) => Object.assign(h("option", "", label), { disabled })),
      );
    }
    current = entries;
    const selected = entries.findIndex((entry) => entry.selected);
    if (element.selectedIndex !== selected) element.selectedIndex = selected;
  };
  return { element, set };
}

export function searchBox(placeholder: string, search: (text: string) => void): HTMLInputElement {
  const input = h("input");
  input.type = "search";
  input.placeholder = input.ariaLabel = placeholder;
  input.addEventListener("input", () => search(input.value));
  return input;
}

/** An entry of a legend. `fill` is any CSS colour. */
export function swatch(fill: string, ...content: Content[]): HTMLElement {
  const square = h("i");
  square.style.background = fill;
  return h("span", "swatch", square, ...content);
}
