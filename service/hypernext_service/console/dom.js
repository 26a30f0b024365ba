// Elements are only ever built from nodes and text, never from markup, so ids and titles stay text.

export const byId = (id) => document.getElementById(id);

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else element.setAttribute(name, value);
  }
  element.append(...children.filter(Boolean));
  return element;
}

export const html = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);

export const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

/** Replaces a list's entries. The keyboard's focus stays at the same place in it. */
export function replaceEntries(list, entries) {
  const place = [...list.querySelectorAll("button")].indexOf(document.activeElement);
  list.replaceChildren(...entries);
  if (place >= 0) list.querySelectorAll("button")[Math.min(place, entries.length - 1)]?.focus({ preventScroll: true });
}
