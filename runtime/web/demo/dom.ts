/** The page's elements. Text goes in as text, so no name from a model can become markup. */

export function find(id: string): HTMLElement {
  const element = document.getElementById(id);
  if (!element) throw new Error(`the page has no #${id}`);
  return element;
}

export function make<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  className = "",
  ...children: (Node | string)[]
): HTMLElementTagNameMap[Tag] {
  const element = document.createElement(tag);
  element.className = className;
  element.append(...children);
  return element;
}

/** Sets an element's text, and hides it if there is none. */
export function say(id: string, text = ""): HTMLElement {
  return Object.assign(find(id), { textContent: text, hidden: text === "" });
}

export function chip(id: string, text: string, tone: "good" | "bad" | "plain"): void {
  say(id, text).className = `chip ${tone}`;
}

/** An error's message, as a sentence. */
export function sentence(error: unknown): string {
  const message = error instanceof Error ? error.message : String(error);
  return message.replace(/^(?!opweave)./, (first) => first.toUpperCase()).replace(/\.?$/, ".");
}

export function count(number: number, noun: string): string {
  return `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
}
