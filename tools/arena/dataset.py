"""Makes and caches sets of tapped bot matches: python -m tools.arena.dataset [NAME...] [--count N]"""

import fcntl
import hashlib
import os
import shutil
from pathlib import Path

import click
import msgspec
from platformdirs import user_cache_path

from tools.arena.recorder import Recorded, record
from tools.arena.sets import SIZES, spec_of

# Raise this when a change to the stage or the tap makes the cached logs wrong. Other edits keep the cache.
BEHAVIOUR = 1


def matches(name, count=None, *, cached_only=False) -> list[Recorded]:
    """The first `count` matches of a set, by default all. With `cached_only`, those of them that exist."""
    if name not in SIZES:
        raise ValueError(f"there is no data set {name!r}: choose from {', '.join(SIZES)}")
    specs = [spec_of(name, index) for index in range(SIZES[name] if count is None else count)]
    return [cached(spec) for spec in specs if not cached_only or _folder_of(spec).exists()]


def cached(spec) -> Recorded:
    """Plays the match unless it is cached. Of processes that ask at once, one plays and the rest wait."""
    folder = _folder_of(spec)
    if not folder.exists():
        folder.parent.mkdir(parents=True, exist_ok=True)
        with folder.with_suffix(".lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not folder.exists():
                _make(spec, folder)
    return Recorded(folder, spec)


def _make(spec, folder):
    """The folder appears whole or not at all."""
    partial = folder.with_suffix(".partial")
    shutil.rmtree(partial, ignore_errors=True)
    record(spec, tap=True, folder=partial)
    (partial / "truth.json").write_bytes(msgspec.json.encode(spec))
    partial.rename(folder)


def _folder_of(spec):
    root = Path(os.environ.get("ARENA_CACHE") or user_cache_path("game-sidecar") / "arena")
    return root / f"v{BEHAVIOUR}" / hashlib.sha256(msgspec.json.encode(spec)).hexdigest()[:16]


@click.command()
@click.argument("names", nargs=-1, type=click.Choice(list(SIZES)), metavar="[NAME]...")
@click.option("--count", type=click.IntRange(1), help="Matches of each set. By default, the whole set.")
def main(names, count):
    """Makes the named sets, or all of them, and prints each match's folder. The sets take turns."""
    sizes = {name: count or SIZES[name] for name in names or SIZES}
    for index in range(max(sizes.values())):
        for name, size in sizes.items():
            if index < size:
                click.echo(f"{name} {index} {cached(spec_of(name, index)).folder}")


if __name__ == "__main__":
    main()
