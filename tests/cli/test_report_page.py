import lzma
import os
import re
from dataclasses import replace

import pytest
from click.testing import CliRunner

from sidecar.alert_kinds import KINDS
from sidecar.cli.replay import replay
from sidecar.cli.reports import page as report_file
from sidecar.cli.reports.page import report_of
from sidecar.console.web.report import render
from sidecar.errors import SidecarError
from sidecar.events import Join, Kill, MatchEnd, MatchStart, Rename
from sidecar.replay.findings import Census, Findings
from sidecar.replay.report_data import ReportData
from sidecar.settings import AnalysisSettings
from tests.support.browser import PHONE, chromium, scrolls_sideways, tab
from tests.support.command import native, sidecar
from tests.support.evidence import AWKWARD_NAMES, alert_of
from tests.support.invented import NAMES, free_for_all
from tests.support.needs import BOT_GAMES

NOBODY = Census(0, 0, 0, 0, 0, {})


def matches(count, names=NAMES, **options):
    return native([event for seed in range(count) for event in free_for_all(seed, names, **options)])


def run(*args):
    done = CliRunner().invoke(replay, list(map(str, args)), catch_exceptions=False)
    assert done.exit_code == 0, done.output


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sidecar.cli.options.configure_logging", lambda level: None)


@pytest.fixture
def page_of(tmp_path):
    def page_of(log, *flags):
        (tmp_path / "games.log").write_bytes(log)
        run("games.log", "--html", "report.html", *flags)
        return (tmp_path / "report.html").read_text()

    return page_of


@pytest.fixture(scope="module")
def pact(tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    (folder / "games.jsonl").write_bytes(matches(8, AWKWARD_NAMES, pact=(0, 1)) + b"gibberish\n")
    done = sidecar("replay", "games.jsonl", "--html", "report.html", cwd=folder)
    assert done.returncode == 0, done.stderr
    assert "8 matches of invented" in done.stdout
    assert done.stdout.endswith("Wrote report.html: open it in a browser.\n")
    assert sorted(path.name for path in folder.iterdir()) == ["games.jsonl", "report.html"]
    return folder / "report.html"


def test_the_page_draws_the_pact_and_owns_up_to_its_limits(pact):
    page = pact.read_text()
    for said in (
        "<h1>1 thing worth a closer look",
        "Match by match",
        KINDS["pact"].innocent,
        "As of match 8 of 8",
        "invented, free-for-all",
        "0 of 8 free-for-all matches",
        "1 line not understood",
        "6 of 6 players known by name alone",
        "No hits in the log",
    ):
        assert said in page


@pytest.mark.browser
def test_the_page_makes_no_request_and_runs_no_nickname(pact):
    with chromium() as browser, tab(browser, pact.as_uri(), width=PHONE) as page:
        requests = []
        page.on("request", lambda request: requests.append(request.url))
        page.goto(pact.as_uri())
        assert [url for url in requests if not url.startswith("data:")] == [pact.as_uri()]
        assert page.locator("script, main img, [style], [onerror]").count() == 0
        assert {AWKWARD_NAMES[0], AWKWARD_NAMES[4]} <= set(page.locator(".board .nick").all_inner_texts())
        assert page.evaluate("getComputedStyle(document.querySelector('.case')).display") == "grid"
        assert not scrolls_sideways(page)


@pytest.mark.parametrize(
    ("count", "headline"),
    [(0, "No match was found"), (1, "Nothing suspicious so far"), (8, "Nothing suspicious")],
)
def test_a_quiet_log_reassures_only_as_far_as_it_can(page_of, count, headline):
    assert f"<h1>{headline}</h1>" in page_of(matches(count, seconds=100))


def test_sides_in_a_free_for_all_are_shown_and_not_called_quiet(page_of):
    events = free_for_all(1, seconds=600)
    across = [e for e in events if not isinstance(e, Kill) or (e.attacker < 3) != (e.victim < 3)]
    page = page_of(native(across))
    assert "<h1>No alerts, but some matches had sides" in page
    sides = re.search('<p class="split">.*?<br>(.*?)</p>', page, re.S)[1].split("against")
    assert {frozenset(re.findall('"nick">(.*?)<', side)) for side in sides} == {
        frozenset(NAMES[:3]),
        frozenset(NAMES[3:]),
    }


def test_a_log_of_bots_is_not_called_quiet(page_of):
    page = page_of(b"".join(lzma.decompress(BOT_GAMES.read_bytes()).splitlines(keepends=True)[:300]))
    assert "<h1>Nobody could be judged" in page
    assert "none found" not in page


def test_an_analysis_that_is_off_is_not_said_to_have_found_nothing(page_of, monkeypatch):
    monkeypatch.setenv("SIDECAR_ANALYSIS__ENABLED", '["skill"]')
    page = page_of(matches(1))
    assert page.count("none found") == 1
    assert "leaves out collusion" in page


def test_matches_learned_before_are_not_called_quiet(page_of):
    page_of(matches(1), "--state", "state")
    assert "<h1>Nothing new in these logs" in page_of(matches(1), "--state", "state")


def test_namesakes_are_told_apart_and_a_right_to_left_name_keeps_its_place():
    alerts = [(alert_of("alias", ("שלום", "שלום", "Cy")), None)]
    page = render(
        replace(
            report_of(Findings(), ReportData(), [], NOBODY, AnalysisSettings(), kept=False), alerts=alerts
        )
    )
    assert "(different accounts)" in page
    assert "met <bdi>שלום</bdi> 24 times" in page


def test_many_alerts_leave_the_page_small_and_hide_no_kind():
    alerts = [(alert_of("alias"), None)] * 5000 + [(alert_of("smurf"), None)]
    empty = report_of(Findings(), ReportData(), [], NOBODY, AnalysisSettings(), kept=False)
    page = render(replace(empty, alerts=alerts))
    assert len(page) < 200_000
    assert "Rating against other newcomers" in page
    assert "Another 4,881 are left out" in page


@pytest.mark.parametrize(
    ("target", "cause"),
    [
        ("games.log", "is one of the logs"),
        ("link.html", "is one of the logs"),
        ("older.log", "is not an HTML page"),
        (".", "is a folder"),
        ("pipe", "is not a plain file"),
        ("missing/report.html", "there is no folder missing"),
        ("older.log/report.html", "Not a directory"),
        ("-", "needs the name of a file"),
    ],
)
def test_a_bad_path_fails_before_the_logs_are_read_and_harms_nothing(tmp_path, target, cause):
    for name in ("games.log", "older.log"):
        (tmp_path / name).write_text("in no known format\n")
    (tmp_path / "link.html").symlink_to("games.log")
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(SidecarError, match=re.escape(cause)):
        run("games.log", "--html", target)
    assert {path.read_text() for path in tmp_path.glob("*.log")} == {"in no known format\n"}
    assert len(list(tmp_path.iterdir())) == 4


def test_an_earlier_page_is_replaced_whole_or_not_at_all(tmp_path, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    page = tmp_path / "report.html"
    page.touch(mode=0o600)
    report_file.write_page(page, "first")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(SidecarError, match="No space left"):
        report_file.write_page(page, "second")
    assert (page.read_text(), page.stat().st_mode & 0o777) == ("first", 0o600)
    assert list(tmp_path.iterdir()) == [page]


def test_json_and_html_are_refused_together():
    done = CliRunner().invoke(replay, ["games.log", "--json", "--html", "report.html"])
    assert (done.exit_code, "cannot be combined" in done.output) == (2, True)


def test_one_great_match_does_not_top_the_board(page_of):
    rout = [MatchStart(0.0, "invented", "arena", "ffa")]
    rout += [Join(0.0, slot, name) for slot, name in enumerate(("Comet", *NAMES))]
    rout += [*(Kill(float(t), 1 + t % 6, 0, "railgun") for t in range(1, 300)), MatchEnd(300.0)]
    board = page_of(matches(3) + native(rout)).partition('<section id="players"')[2]
    ranked, _, unranked = board.partition("Not ranked yet")
    assert all(name in ranked for name in NAMES)
    assert "Comet" not in ranked
    assert "Comet" in unranked


def test_an_account_has_one_name_in_alerts_and_on_every_board(page_of):
    later = free_for_all(9)
    later[0] = MatchStart(0.0, "another", "arena", "ffa")
    later.insert(-1, Rename(299.0, 0, "Renamed"))
    page = page_of(matches(8, pact=(0, 1)) + native(later))
    assert page.partition('<section id="players"')[2].count(">Renamed<") == 2
    assert re.search(r"<h3>.*Renamed.*</h3>", page)
    explained = re.search(r'<p class="muted small reason">.*</p>', page)[0]
    assert f"Renamed played as {NAMES[0]} then." in re.sub("<[^>]*>", "", explained)
    assert NAMES[0] not in page.replace(explained, "")
