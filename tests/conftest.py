import os

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

# Started first, so that the workers end together on short files.
SLOWEST = (
    "tests/integration/windows/",
    "tests/integration/durability/test_kills.py",
    "tests/integration/packaging/test_wheel.py",
    "tests/integration/durability/",
    "tests/integration/fleet/test_three_daemons.py",
    "tests/tap/",
    "tests/demo/test_command.py",
    "tests/console/web/test_in_browser.py",
    "tests/store/test_learning.py",
    "tests/daemon/",
    "tests/tools/",
    "tests/integration/deploy/",
    "tests/compatibility/",
    "tests/analysis/skill/test_training.py",
)


def pytest_configure(config):
    config.option.loadscopereorder = False  # or xdist would start with the files that have most tests


@pytest.hookimpl(wrapper=True, optionalhook=True)
def pytest_xdist_auto_num_workers():
    """One more than the cores, because many tests wait for a daemon, a broker or a game."""
    cores = yield
    return cores if "PYTEST_XDIST_AUTO_NUM_WORKERS" in os.environ else cores + 1


def pytest_collection_modifyitems(items):
    def rank(item):
        return next((n for n, start in enumerate(SLOWEST) if item.nodeid.startswith(start)), len(SLOWEST))

    items.sort(key=rank)


@pytest.fixture(autouse=True, scope="session")
def own_settings(tmp_path_factory):
    """No test, and no daemon that several share, sees the settings or the state of whoever runs it."""
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.upper().startswith("SIDECAR_")]:
            patch.delenv(name)
        patch.setenv("XDG_STATE_HOME", str(tmp_path_factory.getbasetemp() / "state-home"))
        yield


def _fail_skips_in_ci(report):
    if report.skipped and os.environ.get("CI") and not hasattr(report, "wasxfail"):
        report.outcome = "failed"
        report.longrepr = f"nothing may be skipped in CI: {report.longrepr}"
    return report


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return _fail_skips_in_ci((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _fail_skips_in_ci((yield))
