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
