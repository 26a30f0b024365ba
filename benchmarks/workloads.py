"""The loads that `speed` puts on the routes, as scripts for wrk. Writes come last, since they change the graph."""

import json
import subprocess
import sys
import tempfile
import time
from typing import NamedTuple
from urllib.parse import quote

from hypernext_engine.events import MAX_HISTORY
from tests.service.harness import Server, event

SECONDS = 3
PRELUDE = r"""
local serial, run = 0, %d
local function any(names) return names[math.random(#names)] end
local function some(names, n)
  local chosen = {}
  for i = 1, math.min(n, #names) do chosen[i] = any(names).json end
  return "[" .. table.concat(chosen, ",") .. "]"
end
local function get(path) return wrk.format("GET", path) end
local headers = {["Content-Type"] = "application/json"}
local function send(method, path, body) return wrk.format(method, path, headers, body) end
local function stranger() return '"' .. math.random(1e9) .. '-new"' end
local function filters()
  return ',"exclude":' .. some(items, 20) .. (#categories > 0 and ',"categories":' .. some(categories, 3) or "")
end
local function plain(more) return get("/v1/recommendations?user_id=" .. any(users).url .. (more or "")) end
local function ask(fields) return send("POST", "/v1/recommendations", "{" .. fields .. "}") end
local function post(n)
  local events = {}
  for i = 1, n do
    serial = serial + 1
    local form = '{"user_id":%%s,"item_id":%%s,"event_id":"%%d-%%d"}'
    events[i] = form:format(any(users).json, any(items).json, run, serial)
  end
  return send("POST", "/v1/events", '{"events":[' .. table.concat(events, ",") .. "]}")
end
done = function(s, latency)
  local failed = s.errors.status + s.errors.timeout + s.errors.read + s.errors.write + s.errors.connect
  print(s.requests / s.duration * 1e6, latency:percentile(50) / 1e3, latency:percentile(99) / 1e3, failed)
end
"""


class Workload(NamedTuple):
    request: str
    """A Lua expression."""
    clients: int = 64
    events: int = 1
    """What one request counts as."""


USER = """'"user_id":' .. any(users).json"""
WORKLOADS = {
    "GET recommendations, one client": Workload("plain()", clients=1),
    "GET recommendations": Workload("plain()"),
    "POST with 20 excluded and 3 categories": Workload(f"ask({USER} .. filters())"),
    "POST with 100 candidates": Workload(f"""ask({USER} .. ',"candidates":' .. some(items, 100))"""),
    "a basket of 10 hub items": Workload("""ask('"basket":' .. some(hubs, 10))"""),
    "k = 500": Workload('plain("&k=500")'),
    "explain": Workload('plain("&explain=true")'),
    "a user with 5,000 events": Workload('get("/v1/recommendations?user_id=heavy")'),
    "an unknown user": Workload('get("/v1/recommendations?user_id=nobody")'),
    "GET similar": Workload('get("/v1/similar?item_id=" .. any(items).url)'),
    "GET a user": Workload('get("/v1/users/" .. any(users).url)'),
    "GET an item": Workload('get("/v1/items/" .. any(items).url)'),
    "GET status": Workload('get("/v1/status")'),
    "nine reads to one write": Workload("math.random(10) == 1 and post(1) or plain()"),
    "events, one at a time": Workload("post(1)"),
    "events, in batches of 1,000": Workload("post(1000)", clients=4, events=1000),
    "PUT an item": Workload(
        """send("PUT", "/v1/items", '{"items":[{"title":"t","item_id":' .. any(items).json .. "}]}")""", 8
    ),
    "merge a user": Workload(
        """send("POST", "/v1/users/merge", '{"source":' .. stranger() .. ',"target":' .. any(users).json .. "}")""", 8
    ),
    "DELETE a user": Workload('wrk.format("DELETE", "/v1/users/" .. any(users).url)', 8),
}


def prepare_heavy_user(server: Server, items: list[str]) -> None:
    for start in range(0, MAX_HISTORY, 1000):
        server.post(*(event("heavy", items[n], 1_600_000_000 + 3600 * n) for n in range(start, start + 1000)))


def run_wrk(url: str, workload: Workload, names: dict[str, list[str]], core: int) -> tuple[float, float, float]:
    """The rate a second, and the median and 99th percentile in milliseconds."""
    with tempfile.NamedTemporaryFile("w", suffix=".lua") as script:
        for group, texts in names.items():
            forms = (f'{{url = "{quote(text, safe="")}", json = {json.dumps(json.dumps(text))}}}' for text in texts)
            print(f"local {group} = {{{', '.join(forms)}}}", file=script)
        print(PRELUDE % time.time(), f"request = function() return {workload.request} end", file=script, flush=True)
        wrk = ["wrk", "-t1", f"-c{workload.clients}", f"-d{SECONDS}s", "--timeout", "30s", "-s", script.name, url]
        output = subprocess.check_output(["taskset", "-c", str(core), *wrk], text=True)
    rate, median, p99, failed = map(float, output.splitlines()[-1].split())
    if failed:
        sys.exit(f"{failed:.0f} requests failed: {workload.request}")
    return rate * workload.events, median, p99
