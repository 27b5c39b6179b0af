// Elements, and what this tab remembers.

export const byId = (id) => document.getElementById(id);
export const sentenceCase = (text) => text[0].toUpperCase() + text.slice(1);

// Strings become text nodes: nothing from the user or the model is ever parsed as HTML.
export function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

export const warning = (message) =>
  element("span", { className: "warning", role: "note", lang: "en", dir: "ltr" }, `⚠ ${sentenceCase(message)}`);

// A browser may refuse storage, or have none left. The page then works without it.
const stored = (name) => `${location.pathname} ${name}`;

export function recall(name, otherwise) {
  try {
    return JSON.parse(sessionStorage.getItem(stored(name))) ?? otherwise;
  } catch {
    return otherwise;
  }
}

export function remember(name, value) {
  try {
    sessionStorage.setItem(stored(name), JSON.stringify(value));
  } catch {}
}
