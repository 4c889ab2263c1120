"""The provider in the stock ONNX Runtime: `pytest tests/provider`. $KERNTUNE_BUILD is cargo's folder, by default target/release."""

import onnxruntime
import pytest
from sessions import LIBRARY


def pytest_configure():
    onnxruntime.disable_telemetry_events()
    onnxruntime.set_default_logger_severity(4)
    onnxruntime.register_execution_provider_library("kerntune", str(LIBRARY))


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("KERNTUNE_DB", raising=False)
    monkeypatch.delenv("KERNTUNE_CLAIM", raising=False)


@pytest.fixture
def claim_all(empty_folder, monkeypatch):
    monkeypatch.setenv("KERNTUNE_CLAIM", "all")
