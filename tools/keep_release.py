"""Keeps this version's state for every later one to open: `python -m tools.keep_release`.

Run it once for each release, and never again for a version that is out. All the play is invented.
"""

import json
import lzma
import os
import socket
import tarfile
import tempfile
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path

from sidecar.ids import name_id
from sidecar.store import Store
from tests.compatibility.recorded import FIXTURES, LOG, SERVER, answer, answers, move_log, overview
from tests.support.command import native, running, sidecar
from tests.support.invented import free_for_all
from tests.support.mosquitto import Collector, Mosquitto
from tests.support.regulars import history, match, renamed
from tests.support.skilled import solo_run, write_log
from tests.support.waiting import wait_until

ENVIRONMENT = {"LOGNAME": "admin"}


def command(*args):
    done = sidecar(*args, "--state", "state", env=ENVIRONMENT)
    assert done.returncode == 0, done.stderr


def case_of(kind):
    return answer(Path("state"), "alerts", {"kind": kind})[0]["case"]


def append(events):
    with Path(LOG).open("ab") as log:
        log.write(native(events))


def await_matches(count):
    wait_until(lambda: Path("output").read_text().count("match ended") >= count)


def train():
    strafing = {f"Runner{number}": number / 12 for number in range(12)}
    runs = [solo_run(name, share, seed) for name, share in strafing.items() for seed in range(3)]
    Path("labels.csv").write_text("name,skill\n" + "".join(f"{n},{s}\n" for n, s in strafing.items()))
    command("train", "skill", write_log(Path("runs.jsonl"), runs), "--labels", "labels.csv")


def decide():
    command("alerts", "confirm", case_of("alias"), "--note", "Said so in chat")
    command("alerts", "note", case_of("pact"), "Watch the replay: 北, ü")
    command("players", "watch", name_id("Pelko"), "--banned", "--note", "aimbot")
    command("players", "allow", name_id("Bo"), name_id("Cy"))
    command("forget", name_id("Vex"))
    command("forget", name_id("Nobody"), "--opt-out")


@contextmanager
def daemon():
    """Nothing listens at the hook, so its notices wait."""
    Path(LOG).touch()
    with Mosquitto(Path.cwd()) as broker, socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        hook = {"SIDECAR_WEBHOOK__URL": f"http://127.0.0.1:{deaf.getsockname()[1]}/"}
        flags = ("--state", "state", "--server", SERVER, "--broker", broker.url, "--no-console")
        with running("run", LOG, *flags, output=Path("output"), env=hook) as process:
            with Collector(broker.port) as seen:
                seen.wait(f"sidecar/{SERVER}/health", lambda health: health["state"] == "live")
            yield broker
        assert process.returncode == 0


def play():
    """Returns the rest of the match that is under way when the daemon stops."""
    last = free_for_all(7, seconds=200, pact=(0, 1))
    first_half, second_half = last[: len(last) // 2], last[len(last) // 2 :]
    with daemon() as broker:
        append([*history(6), *match(renamed("Ada", "Zed"), 20)])
        append([event for seed in range(6) for event in free_for_all(seed, seconds=200, pact=(0, 1))])
        await_matches(13)
        decide()
        with Store(Path("state"), []) as store:
            wait_until(lambda: not store.outbox_depths([SERVER]))
        broker.stop()
        append([*match(renamed("Ada", "Zed"), 21), *first_half])
        await_matches(14)
        train()
    return second_half


def record(state, journalled):
    people = answer(state, "players", {})["players"]
    questions = [(verb, {}) for verb in ("players", "alerts", "audit")]
    questions += [("player", {"player": person["id"]}) for person in people]
    return {
        "overview": overview(state),
        "journalled_events": journalled,
        "answers": [[*asked, said] for asked, said in zip(questions, answers(state, questions), strict=True)],
    }


def anonymous(entry):
    entry.uid, entry.gid, entry.uname, entry.gname, entry.mtime = 0, 0, "", "", 0
    return entry


def main():
    kept = FIXTURES / version("game-sidecar")
    kept.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        Path("rest.log").write_bytes(native(play()))
        journalled = move_log(Path("state"), Path("/srv/game") / LOG)
        assert journalled.offset == Path(LOG).stat().st_size
        recorded = record(Path("state"), journalled.events)
        Path("recorded.json").write_text(json.dumps(recorded, indent=1))
        command("backup", "backup")
        (kept / "backup").write_bytes(Path("backup").read_bytes())
        with tarfile.open(kept / "state.tar.xz", "w:xz") as archive:
            for name in ("state", LOG, "rest.log", "recorded.json"):
                archive.add(name, filter=anonymous)
        assert scratch.encode() not in lzma.decompress((kept / "state.tar.xz").read_bytes())
    print(*(f"{path}: {path.stat().st_size:,} bytes" for path in sorted(kept.iterdir())), sep="\n")


if __name__ == "__main__":
    main()
