import subprocess
import sys

import pytest

from hypernext_service.bulk import import_dataset
from hypernext_service.web import hot
from hypernext_service.web.openapi import describe
from hypernext_service.web.routes import router
from tests.service.harness import Server

CHECKS = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
OPERATIONS = {(m.upper(), path): op for path, methods in describe()["paths"].items() for m, op in methods.items()}


def test_the_description_has_every_route():
    served = {*hot.ROUTES, *((method, route.path_format) for route in router.routes for method in route.methods)}
    assert served == {route for route in OPERATIONS if route[1].startswith("/v1")}


@pytest.fixture
def server(options, shop_dataset):
    with Server(options.data, redis=options.redis, redis_prefix=options.redis_prefix) as server:
        import_dataset(server.options, shop_dataset)
        yield server


def test_the_examples_work_and_fuzzing_finds_nothing(server, tmp_path, thorough):
    for (method, path), operation in OPERATIONS.items():
        examples = {each["name"]: each["example"] for each in operation.get("parameters", ()) if "example" in each}
        body = operation.get("requestBody", {}).get("content", {}).get("application/json", {}).get("example")
        reply = server.ok(method, path.format(**examples), body, **({} if "{" in path else examples))
        assert reply.keys() == operation["responses"]["200"]["content"]["application/json"]["example"].keys()

    phases, examples = ("examples,coverage,fuzzing,stateful", 300) if thorough else ("fuzzing", 10)
    command = [sys.executable, "-m", "schemathesis.cli", "run", f"{server.url}/openapi.json", "--checks", CHECKS]
    command += ["--phases", phases, "--max-examples", str(examples), "--seed", "1", "--suppress-health-check", "all"]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    print(run.stdout, run.stderr)
    assert run.returncode == 0
    assert f"Tested: {len(OPERATIONS)}" in run.stdout
