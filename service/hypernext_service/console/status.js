// The panels about the model and the open window.

import { byId, html } from "./dom.js";
import { ago, count } from "./format.js";

const ENCODERS = { hyperrec: "HyperRec", tgsrec: "TGSRec", sthgcn: "STHGCN" };

function showFacts(id, facts) {
  const entries = facts.map(([name, value]) => html("div", {}, html("dt", {}, name), html("dd", {}, value)));
  // Left alone when nothing changed, so that text can be selected between two polls.
  const list = byId(id);
  if (list.textContent !== facts.flat().join("")) list.replaceChildren(...entries);
}

export function showStatus(status) {
  const healthy = status.redis === "ok";
  Object.assign(byId("health"), { hidden: false, textContent: healthy ? "live" : "Redis is out of reach" });
  byId("health").dataset.tone = healthy ? "good" : "bad";

  showFacts("metrics", Object.entries(status.metrics).map(([name, value]) => [name.replaceAll("_", " "), value.toFixed(3)]));
  showFacts("model-facts", [
    ["Encoder", (ENCODERS[status.encoder] ?? status.encoder) + (status.blend ? " + blend" : "")],
    ["Version", status.model],
    ["Trained", ago(status.model_age_seconds)],
    ["Runs on", status.provider.replace("ExecutionProvider", "")],
    ["Items", count(status.items)],
  ]);
  byId("notes").replaceChildren(...[...status.warnings, ...status.notes].map((note) => html("li", {}, note)));

  const open = status.window;
  byId("window-number").textContent = `number ${count(open.number)}`;
  Object.assign(byId("window-progress"), { max: open.length, value: open.events });
  showFacts("window-facts", [
    ["Events", `${count(open.events)} of ${count(open.length)}`],
    ["Hyperedges (users)", count(open.hyperedges)],
    ["Nodes (items)", count(open.nodes)],
    ["Events behind the log", status.graph_lag_events === null ? "unknown" : count(status.graph_lag_events)],
  ]);
}
