// The lists of users, events and items.

import { byId, html, replaceEntries } from "./dom.js";
import { ago, count, distance, nameOf } from "./format.js";

const GOLDEN_ANGLE = 137.5;
const CAUSES_SHOWN = 2;
const hues = new Map();

/** A tile whose colour stands for the item's category. */
function tile(item, text) {
  const element = html("span", { class: "tile", "aria-hidden": "true" }, text);
  const category = item.category?.[0];
  if (!hues.has(category)) hues.set(category, (275 + GOLDEN_ANGLE * hues.size) % 360);
  element.style.setProperty("--hue", hues.get(category));
  return element;
}

function label(item, ...details) {
  const line = details.filter(Boolean).join(" · ");
  return html(
    "span",
    { class: "label" },
    html("span", { class: "name", dir: "auto" }, nameOf(item)),
    line && html("span", { class: "hint" }, line),
  );
}

const choice = (item, choose, ...parts) =>
  html("li", {}, html("button", { type: "button", class: "entry", onclick: () => choose(item) }, ...parts));

function reasons({ item_id, because }) {
  const causes = because.events.map((cause) => (cause.item_id === item_id ? "an earlier visit" : nameOf(cause)));
  return html(
    "span",
    { class: "reasons" },
    causes.length > 0 && html("span", { class: "hint" }, `Because of ${causes.slice(0, CAUSES_SHOWN).join(" and ")}`),
    ...because.signals.map((signal) => html("span", { class: "signal" }, signal.replaceAll("_", " "))),
  );
}

function movement(place, before) {
  if (before === place) return null;
  if (before < 0) return html("span", { class: "move up" }, "new");
  const [way, mark] = before > place ? ["up", "▲"] : ["down", "▼"];
  const steps = Math.abs(before - place);
  return html("span", { class: `move ${way}`, role: "img", "aria-label": `${way} ${steps}` }, `${mark} ${steps}`);
}

/** `earlier` holds the ids of the list that this one replaces, if it was the same user's. */
export function showSuggestions(items, earlier, choose) {
  const entries = items.map((item, place) => {
    const away = item.distance_km === undefined ? "" : distance(item.distance_km);
    const text = label(item, item.category?.join(", "), away);
    if (item.because) text.append(reasons(item));
    return choice(
      item,
      choose,
      tile(item, `${place + 1}`),
      text,
      earlier && movement(place, earlier.indexOf(item.item_id)),
      html("span", { class: "score", title: "Score" }, item.score.toFixed(3)),
    );
  });
  replaceEntries(byId("suggestions"), entries);
  byId("no-suggestions").hidden = items.length > 0;
}

export function showTrending(items, choose) {
  const entries = items.map((item, place) => choice(item, choose, tile(item, `${place + 1}`), label(item)));
  replaceEntries(byId("trending"), entries);
}

export function showHistory(recent, total) {
  const entries = recent.toReversed().map((event) => {
    const when = ago(Date.now() / 1000 - event.timestamp);
    return html("li", { class: "entry" }, tile(event, ""), label(event, event.type, when));
  });
  byId("history").replaceChildren(...entries);
  const latest = total > recent.length ? `latest ${recent.length} of ` : "";
  byId("history-count").textContent = total ? `${latest}${count(total)} event${total > 1 ? "s" : ""}` : "";
  byId("no-history").hidden = total > 0;
  byId("erase").hidden = total === 0;
}

export function showUsers(users, current, choose) {
  const chips = users.map((user) =>
    html("button", { type: "button", "aria-pressed": user === current, onclick: () => choose(user) }, user),
  );
  replaceEntries(byId("users"), chips);
}
