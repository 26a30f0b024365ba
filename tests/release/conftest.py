"""Checks that install the last commit afresh. They take minutes, so `.ci/run` runs them and `make test` does not."""

import os
import subprocess

import pytest


@pytest.fixture
def clone(pytestconfig, tmp_path):
    subprocess.run(["git", "clone", "--quiet", pytestconfig.rootpath, tmp_path / "clone"], check=True)
    return tmp_path / "clone"


@pytest.fixture(autouse=True)
def newcomers_environment(monkeypatch):
    for name in list(os.environ):
        if name.startswith(("HYPERNEXT_", "PYTHONPATH", "MAKE")):
            monkeypatch.delenv(name)
