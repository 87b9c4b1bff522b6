import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=40,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")
os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # Tests import onnxruntime themselves.


def pytest_runtest_setup(item):
    if item.get_closest_marker("posix") and os.name != "posix":
        pytest.skip("needs POSIX")


@pytest.fixture(autouse=True)
def in_an_empty_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(autouse=True)
def no_curves(request, monkeypatch):
    """Drawing takes longer than a short run, so only tests that are marked `draws` do it."""
    if not request.node.get_closest_marker("draws"):
        monkeypatch.setattr("sac_cli.reports.plots.draw_run", lambda _: None)
        monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parent / "startup"), prepend=os.pathsep)


@pytest.fixture(params=["fused", "torch"])
def backend(request):
    return request.param


@pytest.fixture(params=["sac_v1", "sac_v2"])
def algo(request):
    return request.param


@pytest.fixture(scope="session")
def trained(tmp_path_factory):
    """A short Pendulum run. Tests that change it work on a copy."""
    from tests.helpers import quick_train

    directory = tmp_path_factory.mktemp("trained") / "run"
    quick_train(out=directory)
    return directory
