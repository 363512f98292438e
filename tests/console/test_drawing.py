import io
import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st
from rich.cells import cell_len
from rich.console import Console

from sidecar.console.terminal import draw
from sidecar.console.text import printable
from sidecar.messages import Status
from tests.console.samples import alert, heard, identity, skill, summary, teams


def picture(board, height=24):
    console = Console(file=io.StringIO(), width=80, height=height)
    console.print(draw(board, None, 80, height))
    return console.file.getvalue()


@given(st.text(st.characters(codec=None)))
def test_printable_text_is_one_line_without_controls(text):
    safe = printable(text)
    assert len(safe.splitlines()) <= 1
    assert not {unicodedata.category(each) for each in safe} & {"Cc", "Cf", "Cs"}
    assert printable(safe) == safe


def test_printable_keeps_real_names():
    assert printable("[ÆØ] Дима\t忍者\x1b\u202e") == "[ÆØ] Дима 忍者"


def test_a_row_holds_all_that_is_known():
    text = picture(
        heard(skill("Ann"), identity("Ann", "Zed"), teams(["Ann"], ["Bob"]), summary("Ann", "Bob"))
    )
    row = next(line for line in text.splitlines() if line.startswith("Ann")).split()
    assert row.pop(5) in {"A", "B"}
    assert row == ["Ann", "1500", "±", "120", "intermediate", "Zed", "90%"]
    assert "Last match: dm1 (ffa), kills/deaths: Bob 1/2, Ann 0/2" in text


def test_the_last_match_drops_players_before_it_cuts_a_score():
    text = picture(heard(summary(*(letter * 16 for letter in "abcd"))))
    assert f"{'d' * 16} 3/2, 3 more\n" in text


def test_backlog_and_retracted_alerts_are_marked():
    text = picture(heard(alert("a", "Ann", backlog=True), alert("b", "Bob", state="retracted")))
    assert "[backlog] pact 97%: Ann" in text
    assert "[retracted] pact: Bob" in text


@pytest.mark.parametrize("name", ["[/bold]", "[red]x[/]", ":smile:", "a\x1b[2J\x9b\u202eb\r\nc"])
def test_nicknames_stay_text(name):
    messages = skill(name), identity(name, name), summary(name), alert("a", name, reason=name)
    text = picture(heard(*messages, server=name))
    assert text.count(printable(name)) == 6
    assert text.replace("\n", "").isprintable()


@pytest.mark.parametrize(("servers", "height"), [(1, 24), (1, 12), (2, 24), (6, 24), (3, 60)])
def test_a_crowd_fits_and_leaves_room_for_the_newest_alert(servers, height):
    crowd = [f"{number}{'忍者' * 30}" for number in range(64)]
    messages = [Status(state="online"), *map(skill, crowd), *(identity(name, name) for name in crowd)]
    messages += [summary(*crowd), *(alert(str(n), f"P{n}", reason="word " * 90) for n in range(30))]
    board = None
    for number in range(servers):
        board = heard(*messages, board=board, server=f"server{number}")
    text = picture(board, height)
    assert len(text.splitlines()) <= height
    assert max(map(cell_len, text.splitlines())) <= 80
    assert all(f"server{number}" in text for number in range(servers))
    assert all(part in text for part in ("P29", "1500 ± 120", "intermediate", "90%", "more;"))


@pytest.mark.parametrize("number", [float("nan"), float("inf"), -1e300])
def test_absurd_numbers_are_drawn_all_the_same(number):
    assert "Ann" in picture(heard(skill("Ann", number, t=number), identity("Ann", "Bob", number)))
