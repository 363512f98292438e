"""Coverage-guided fuzzing of one log format, and of the pipeline behind it. Needs `pip install atheris`.

python -m tools.fuzz.parsers quake3|cod|half-life|native -max_total_time=120
"""

import sys
import tempfile
from pathlib import Path

import atheris
from msgspec.json import Encoder

with atheris.instrument_imports(include=["sidecar"]):
    from sidecar.parsers import Reader
    from sidecar.parsers.native import Native
    from sidecar.parsers.reader import PARSERS
    from sidecar.pipeline import Pipeline
    from sidecar.pipeline.pipeline import enabled_analyses
    from sidecar.settings import AnalysisSettings
    from sidecar.sources.lines import LineSplitter
    from sidecar.state import StateCache

ODD = Path(__file__).parents[2] / "tests" / "parsers" / "odd"
SEED_BYTES = 4096
SETTINGS = AnalysisSettings(include_bots=True, period_s=60)
ENCODER = Encoder()


def read(data):
    reader = Reader()
    lines, _ = LineSplitter().feed(data + b"\n")
    return reader.feed(lines), reader.parser


def check(data):
    events, _ = read(data)
    decoded = []
    native = Native(decoded)
    for event in events:
        assert native.read(ENCODER.encode(event)), event
    assert decoded == events, next(pair for pair in zip(events, decoded, strict=False) if pair[0] != pair[1])
    state_cache = StateCache()
    pipeline = Pipeline(SETTINGS, state_cache, analyses=enabled_analyses(SETTINGS))
    for steps in (pipeline.feed(events), pipeline.finish()):
        for step in steps:
            state_cache.learn(step.record, step.cases)


def seeds(parser):
    for case in sorted(ODD.iterdir()):
        data = case.read_bytes()
        events, found = read(data)
        if found == parser:
            yield data
        elif parser == Native.name:
            yield ENCODER.encode_lines(events)
    if parser == Native.name:  # the events that no text log has
        yield (Path(__file__).parents[2] / "docs" / "native-log.md").read_bytes()


def main():
    program, parser, *flags = sys.argv
    if parser not in (names := [each.name for each in PARSERS]):
        sys.exit(f"choose one of {', '.join(names)}")
    folder = Path(tempfile.mkdtemp(prefix=f"fuzz-{parser}-"))
    for number, seed in enumerate(seeds(parser)):
        (folder / str(number)).write_bytes(seed)
    defaults = [f"-max_len={SEED_BYTES}", "-timeout=20", f"-artifact_prefix={folder}/"]
    atheris.Setup([program, *defaults, *flags, str(folder)], check)
    atheris.Fuzz()


if __name__ == "__main__":
    main()
