import random
import zlib
from math import isinf, log2, pi, sin, sqrt

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sidecar.events import Input, Join
from sidecar.lab.baselines.input_features import FEATURES, GROUPS, MAX_STEPS, Traces, describe
from sidecar.match.session import PlayerSession

SESSION = PlayerSession(0, Join(0, 0, "Ada"), 0)
TABLE_IV = {
    "lz-bintostr-keybin": ("keyboard", "complexity", "dependent"),
    "mean-numkeys": ("keyboard", None, "context-free"),
    "length-movement": ("keyboard", "kinetics", "dependent"),
    "multikeys/2": ("keyboard", None, "context-free"),
    "sum-magnitude-displacement-clickBursts-movement": ("clicks", None, "dependent"),
    "keytime-requiredkeys": ("keyboard", "frequency", "dependent"),
    "length-position": (None, "kinetics", "dependent"),
    "lz-intostr-keybin": ("keyboard", "complexity", "dependent"),
    "zlib-bintostr-keybin": ("keyboard", "complexity", "dependent"),
    "num-keyevents": ("keyboard", "frequency", "context-free"),
}


def fed(commands, extractor=None):
    extractor = extractor or Traces(periods=2)
    for command in commands:
        extractor.listeners()[Input](command, SESSION, None, command.t)
    return extractor


def check(commands, expected):
    found = describe(fed(commands).trace(0))
    assert {name: found[name] for name in expected} == pytest.approx(expected, abs=1e-6)


def test_table_iv_is_tagged_as_in_the_paper():
    tags = {f.name: (f.hardware, f.kind, f.context) for f in FEATURES}
    assert len(tags) == len(FEATURES)
    assert {name: tags[name] for name in TABLE_IV} == TABLE_IV
    assert all(any(f.is_in(group) for f in FEATURES) for group in GROUPS)


def test_keys():
    commands = [
        Input(0, 0, forward=1),
        Input(1, 0, forward=1, right=1, buttons=("fire",)),
        Input(2, 0, forward=1, right=1, up=1),
        Input(3, 0, forward=-1),
        Input(4, 0),
        Input(8, 0),
    ]
    expected = {
        "mean-numkeys": 7 / 8,
        "multikeys/2": 2 / 8,
        "multikeys/3": 1 / 8,
        "num-keyevents": 4 / 8,
        "mean-keyhold": 7 / 4,
        "keytime-requiredkeys": 6 / 8,
        "keytime-forward": 3 / 8,
        "keytime-back": 1 / 8,
        "keytime-strafe": 2 / 8,
        "length-movement": (2 + 2 * sqrt(2)) / 8,
        "length-position": (2 + 2 * sqrt(2)) / 8,
        "mean-bend-movement": (45 + 135) / 7,
        "shannon-intostr-keybin": 1.75,
        "huffman-intostr-keybin": 1.75 * 20,
        "shannon-allkeys": 2,
        "shannon-clicks": 3 / 8 + 7 / 8 * log2(8 / 7),
    }
    check(commands, expected)


def test_compression_of_one_held_key():
    # Twenty equal symbols are phrases of 1, 2, 3, 4, 5 and 5. Each step is "1000" in bits.
    expected = {
        "lz-intostr-keybin": 6,
        "zlib-bintostr-keybin": len(zlib.compress(b"1000" * 20)),
        "lz-bintostr-keybin": 23,
    }
    check([Input(0, 0, forward=1), Input(1, 0, forward=1)], expected)


def test_click_bursts():
    commands = [Input(0, 0, forward=1)]
    for t in (1.0, 1.4, 1.8, 2.2, 5.0, 5.4, 8.0):
        commands += [Input(t, 0, forward=1, buttons=("attack",)), Input(t + 0.1, 0, forward=1)]
    expected = {
        "num-clicks": 0.7,
        "mean-clickhold": 0.1,
        "num-clickBursts": 0.1,
        "time-clickBursts": 0.12,
        "sum-magnitude-displacement-clickBursts-movement": 0.12,
    }
    check([*commands, Input(10, 0)], expected)


def test_running_in_a_circle():
    expected = {
        "length-movement": 1,
        "length-position": sin(pi / 4) / (10 * sin(pi / 40)),
        "mean-bend-position": 90,
        "mean-bend-movement": 0,
        "length-mouse": 180,
        "time-mouse": 1,
        "sd-speed-mouse": 0,
    }
    check([Input(n / 20, 0, forward=1, dyaw=9.0 * bool(n)) for n in range(81)], expected)


def test_shaking_the_mouse():
    turns = [
        Input(n / 10, 0, forward=1, dyaw=(5, -5)[n // 4 % 2], dpitch=(1, -1)[n % 2]) for n in range(1, 81)
    ]
    expected = {
        "reversals-mouse-x": 20 / 8,
        "reversals-mouse-y": 79 / 8,
        "shannon-mouse-x": 1,
        "sampen-mouse-y": 0,
        "fourier-1-2hz-mouse-x": (2 + sqrt(2)) / 4,
        "fourier-over-4hz-mouse-y": 1,
    }
    check([Input(0, 0, forward=1), *turns], expected)


def played_at(hertz):
    """The same hands on any client: keys change at any instant, and are seen at the next frame."""
    dice, changes = random.Random(0), [(0.0, 1, 0, ())]
    while (t := changes[-1][0] + dice.uniform(0.12, 0.35)) < 60:
        changes.append(
            (t, dice.choice((1, 1, 0, -1)), dice.choice((1, 0, -1)), ("fire",) * (len(changes) % 2))
        )

    def view(t):
        return 60 * sin(2 * t) + 9 * sin(9.1 * t) + 2 * sin(17 * t)

    for frame in range(60 * hertz + 1):
        t = frame / hertz
        _, forward, right, buttons = max(change for change in changes if change[0] <= t)
        turn = view(t) - view(max(0, t - 1 / hertz))
        yield Input(t, 0, forward=forward, right=right, buttons=buttons, dyaw=turn, dpitch=turn / 5)


@pytest.mark.parametrize("hertz", [35, 60])
def test_no_feature_depends_on_the_frame_rate(hertz):
    slow, fast = (describe(fed(played_at(each)).trace(0)) for each in (hertz, 125))
    assert slow == pytest.approx(fast, rel=0.1, abs=0.01)


def test_a_trace_is_bounded():
    extractor = fed([Input(0, 0, right=1)])
    fed([Input(t, 0, forward=1) for t in range(20, 1000, 5)], extractor)
    assert len(extractor.trace(0).held) == MAX_STEPS


def test_waiting_and_absence_are_not_play():
    extractor = fed([Input(0, 0), Input(5, 0)])
    assert extractor.trace(0) is None
    assert fed([Input(6, 0, up=1), Input(8, 0), Input(500, 0)], extractor).trace(0).seconds == 2


axes, turns = st.floats(-1, 1), st.floats(-1e6, 1e6)


@given(st.lists(st.tuples(st.floats(0, 12), axes, axes, st.booleans(), turns), max_size=8))
def test_any_input_can_be_described(steps):
    t, commands = 1.0, [Input(0, 0, forward=1), Input(1, 0)]
    for gap, forward, right, fire, turn in steps:
        t += gap
        commands.append(Input(t, 0, forward=forward, right=right, buttons=("fire",) * fire, dyaw=turn))
    trace = fed(commands).trace(0)
    assert 1 <= trace.seconds <= t + 1e-3
    assert not any(isinf(value) or value < 0 for value in describe(trace).values())
