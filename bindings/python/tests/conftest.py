import json
import subprocess
import sys

import pytest


@pytest.fixture(autouse=True)
def folder(tmp_path, tmp_path_factory, monkeypatch):
    """Each test has a database of its own, and all share one cache of builds."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("KERNTUNE_DB", raising=False)
    monkeypatch.setenv("KERNTUNE_CACHE", str(tmp_path_factory.getbasetemp() / "cache"))
    return tmp_path


@pytest.fixture
def command():
    def run(*words):
        done = subprocess.run(
            [sys.executable, "-m", "kerntune", *map(str, words), "--json"], capture_output=True, text=True, check=False
        )
        assert done.returncode == 0, done.stderr
        return [json.loads(line) for line in done.stdout.splitlines()]

    return run
