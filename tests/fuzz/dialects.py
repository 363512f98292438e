"""Coverage-guided fuzzing of one dialect, and of the pipeline behind it. Needs `pip install atheris`.

python -m tests.fuzz.dialects quake3|cod|half-life|native -max_total_time=120
"""

import sys
import tempfile
from pathlib import Path

import atheris
from msgspec.json import Encoder

with atheris.instrument_imports(include=["sidecar"]):
    from sidecar.dialects import Reader
    from sidecar.dialects.native import Native
    from sidecar.dialects.reader import DIALECTS
    from sidecar.knowledge import Knowledge
    from sidecar.pipeline import Pipeline
    from sidecar.pipeline.analyses import enabled_analyses
    from sidecar.settings import AnalysisSettings
    from sidecar.sources.splitter import LineSplitter

ODD = Path(__file__).parents[1] / "dialects" / "odd"
SEED_BYTES = 4096
SETTINGS = AnalysisSettings(include_bots=True, period_s=60)
ENCODER = Encoder()


def read(data):
    reader = Reader()
    lines, _ = LineSplitter().feed(data + b"\n")
    return reader.feed(lines), reader.dialect


def check(data):
    events, _ = read(data)
    decoded = []
    native = Native(decoded)
    for event in events:
        assert native.read(ENCODER.encode(event)), event
    assert decoded == events, next(pair for pair in zip(events, decoded, strict=False) if pair[0] != pair[1])
    knowledge = Knowledge()
    pipeline = Pipeline(SETTINGS, knowledge, analyses=enabled_analyses(SETTINGS))
    for steps in (pipeline.feed(events), pipeline.finish()):
        for step in steps:
            knowledge.learn(step.record, step.cases)


def seeds(dialect):
    for case in sorted(ODD.iterdir()):
        data = case.read_bytes()
        events, found = read(data)
        if found == dialect:
            yield data
        elif dialect == Native.name:
            yield ENCODER.encode_lines(events)
    if dialect == Native.name:  # the events that no text log has
        yield (Path(__file__).parents[2] / "docs" / "native-log.md").read_bytes()


def main():
    program, dialect, *flags = sys.argv
    if dialect not in DIALECTS:
        sys.exit(f"choose one of {', '.join(DIALECTS)}")
    folder = Path(tempfile.mkdtemp(prefix=f"fuzz-{dialect}-"))
    for number, seed in enumerate(seeds(dialect)):
        (folder / str(number)).write_bytes(seed)
    defaults = [f"-max_len={SEED_BYTES}", "-timeout=20", f"-artifact_prefix={folder}/"]
    atheris.Setup([program, *defaults, *flags, str(folder)], check)
    atheris.Fuzz()


if __name__ == "__main__":
    main()
