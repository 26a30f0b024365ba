// What the console remembers, and what each control does.

import * as api from "./api.js";
import { byId, html } from "./dom.js";
import { nameOf } from "./format.js";
import { showHistory, showSuggestions, showTrending, showUsers } from "./lists.js";
import { isPlace, showMap } from "./map.js";
import { showStatus } from "./status.js";

const SHOWN = { suggestions: 8, history: 8, trail: 6, trending: 5, users: 6 };
const POLL_MS = 5000;
const SOURCES = {
  model: ["personalised", "good"],
  trending: ["trending: no history to go on", ""],
  degraded: ["degraded: Redis is out of reach", "bad"],
};

const state = {
  user: "",
  users: [],
  pinned: null, // A position chosen on the map. Without one, the user is at their last place.
  listed: null, // The ids in the list on screen, to show how the next one differs.
  scene: null,
  turn: 0, // Replies can arrive out of order, and only the newest request's is shown.
  failing: false,
};

/** Runs an action, and tells the user if it fails. */
async function attempt(action) {
  try {
    await action();
    state.failing = false;
    byId("problem").hidden = true;
  } catch (error) {
    if (!(error instanceof api.ApiError)) throw error;
    const locked = error.status === 401;
    state.failing = error.status === 0 || error.status >= 500;
    byId("problem").textContent = locked ? "That is not the service's key." : error.message;
    byId("problem").hidden = locked && !api.hasKey();
    if (locked) showLock(true);
  }
}

function showLock(locked) {
  byId("lock").hidden = !locked;
  document.querySelector("main").hidden = locked;
  if (locked) byId("key").select();
}

async function start() {
  const status = await api.status();
  showLock(false);
  showStatus(status);
  const types = status.types.length ? status.types : [""];
  byId("type").replaceChildren(...types.map((type) => html("option", { value: type }, type || "no type")));
  byId("type").parentElement.hidden = !types.some(Boolean);
  state.users = status.recent_users.slice(0, SHOWN.users);
  await showUser(state.user || (state.users[0] ?? newVisitor()));
}

const newVisitor = () => `visitor-${Math.random().toString(36).slice(2, 8)}`;

function showUser(user) {
  Object.assign(state, { user, pinned: null, listed: null });
  if (!state.users.includes(user)) state.users = [user, ...state.users].slice(0, SHOWN.users);
  byId("user").value = user;
  showUsers(state.users, user, (other) => attempt(() => showUser(other)));
  return refresh();
}

async function refresh() {
  const turn = ++state.turn;
  const { user, pinned } = state;
  // Without Redis there is no history, but there is still an answer to show.
  const events = await api.history(user).catch((error) => (error.status === 503 ? [] : Promise.reject(error)));
  const recent = await api.described(events.slice(-SHOWN.history));
  const trail = recent.filter(isPlace).slice(-SHOWN.trail);
  const position = pinned ?? trail.at(-1);
  const radiusKm = Number(byId("radius").value);
  const at = byId("at").value ? new Date(byId("at").value).toISOString() : undefined;
  const [answer, trending, status] = await Promise.all([
    api.recommend({
      user_id: user,
      k: SHOWN.suggestions,
      explain: true,
      seen: byId("seen").value || undefined,
      at,
      latitude: position?.latitude,
      longitude: position?.longitude,
      radius_km: (position && radiusKm) || undefined,
    }),
    api.recommend({ k: SHOWN.trending, at }),
    api.status(),
  ]);
  const [suggestions, popular] = await Promise.all([answer.items, trending.items].map(api.described));
  if (turn !== state.turn) return;

  showStatus(status);
  showHistory(recent, events.length);
  showTrending(popular, choose);
  showSuggestions(suggestions, state.listed, choose);
  [byId("source").textContent, byId("source").dataset.tone] = SOURCES[answer.source];
  document.body.classList.toggle("has-places", [...popular, ...suggestions, ...trail].some(isPlace));
  byId("radius").disabled = !position;
  state.listed = suggestions.map((item) => item.item_id);
  state.scene = { trail, suggestions, position, radiusKm };
  drawMap();
}

async function store(item) {
  await api.post({ user_id: state.user, item_id: item.item_id, type: byId("type").value || undefined });
  state.pinned = null;
  await refresh();
  byId("announcement").textContent = `Stored an event for ${nameOf(item)}. The list is updated.`;
}

const choose = (item) => attempt(() => store(item));

function move(position) {
  state.pinned = position;
  attempt(refresh);
}

function drawMap() {
  if (state.scene) showMap(state.scene, choose, move);
}

function on(id, name, action) {
  byId(id).addEventListener(name, (event) => {
    event.preventDefault();
    attempt(action);
  });
}

on("lock", "submit", () => {
  api.useKey(byId("key").value.trim());
  return start();
});
on("user-form", "submit", () => showUser(byId("user").value));
on("item-form", "submit", async () => {
  await store({ item_id: byId("item").value });
  byId("item").value = "";
});
on("invent", "click", () => showUser(newVisitor()));
on("controls", "submit", refresh);
for (const id of ["seen", "radius", "at"]) on(id, "change", refresh);
on("erase", "click", async () => {
  if (!confirm(`Erase every stored event of "${state.user}"? This cannot be undone.`)) return;
  await api.erase(state.user);
  await showUser(state.user);
  byId("user").focus();
});
new ResizeObserver(drawMap).observe(byId("map").parentElement);

setInterval(() => {
  if (document.hidden || !byId("lock").hidden) return;
  if (state.failing) attempt(state.scene ? refresh : start);
  else api.status().then(showStatus, (error) => attempt(() => Promise.reject(error)));
}, POLL_MS);

attempt(start);
