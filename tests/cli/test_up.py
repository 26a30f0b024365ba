import os
import signal
import sys
from pathlib import Path

from hypernext_service.registry import Registry
from tests.cli.processes import free_port, serving


def test_up_serves_from_a_lean_process_and_starts_again_where_it_stopped(shop_files, tmp_path):
    port, log = free_port(), tmp_path / "log"
    events, items = shop_files
    up = [sys.executable, "-m", "hypernext", "up", events, "--items", items, "--max-epochs", "1", "--port", str(port)]
    registry = Registry(tmp_path / "data" / "events")

    with serving(up, port, log) as (process, http):
        assert http.get("/v1/recommendations?user_id=new").json()["source"] == "trending"
        assert http.post("/v1/events", json={"events": [{"user_id": "new", "item_id": "p1"}]}).is_success
        answer = http.get("/v1/recommendations?user_id=new").json()
        assert (answer["source"], answer["history_used"]) == ("model", 1)
        assert all(item["title"] for item in answer["items"])
        history = http.get("/v1/users/u1").json()
        assert http.delete("/v1/users/u2").is_success

        libraries = Path(f"/proc/{process.pid}/maps").read_text()
        assert "onnxruntime" in libraries
        assert "torch" not in libraries
        assert "polars" not in libraries
        process.send_signal(signal.SIGTERM)
        assert process.wait(20) == 0
    assert f"curl 'http://127.0.0.1:{port}/v1/recommendations?user_id=" in log.read_text()

    with serving(up, port, log) as (_, http):
        assert registry.names() == [answer["model"]]
        assert len(http.get("/v1/users/new").json()["events"]) == 1
        assert http.get("/v1/users/u1").json() == history
        assert http.get("/v1/users/u2").status_code == 404


def test_serve_leaves_compiling_to_a_child(data, tmp_path):
    port, empty_cache = free_port(), os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "compiled")}
    serve = [sys.executable, "-m", "hypernext", "serve", data, "--port", str(port)]
    with serving(serve, port, tmp_path / "log", env=empty_cache) as (process, http):
        assert http.post("/v1/events", json={"events": [{"user_id": "new", "item_id": "p1"}]}).is_success
        assert http.get("/v1/recommendations?user_id=new").json()["source"] == "model"
        assert http.delete("/v1/users/new").is_success
        resident_pages = int(Path(f"/proc/{process.pid}/statm").read_text().split()[1])
        assert resident_pages * os.sysconf("SC_PAGESIZE") < 300e6
