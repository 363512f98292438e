import re

from sidecar.parsers import Reader
from sidecar.pipeline import Pipeline
from sidecar.settings import AnalysisSettings
from sidecar.state import StateCache
from tools.native_format import PAGE, SCHEMA, page_text, schema_text

STALE = "the events have changed: run `python -m tools.native_format`"
EXAMPLES = [
    block.encode().splitlines() for block in re.findall(r"```jsonl\n(.*?)```", PAGE.read_text(), re.S)
]


def test_the_schema_and_the_reference_are_current():
    assert SCHEMA.read_text() == schema_text(), STALE
    assert PAGE.read_text() == page_text(), STALE


def test_each_line_of_the_examples_is_one_event():
    lines = [line for example in EXAMPLES for line in example]
    assert len(Reader().feed(lines)) == len(lines) > 10


def test_the_smallest_log_gives_a_rating():
    pipeline = Pipeline(AnalysisSettings(), StateCache())
    steps = [*pipeline.feed(Reader().feed(EXAMPLES[0])), *pipeline.finish()]
    assert any("skill" in message.topic for step in steps for message in step.publications)


def test_deep_nesting_is_a_counted_skip():
    reader = Reader()
    deep = b'{"type":"jump","t":1,"slot":1,"x":' + b"[" * 30_000 + b"]" * 30_000 + b"}"
    assert len(reader.feed([EXAMPLES[0][0], deep, EXAMPLES[0][1]])) == 2
    assert reader.unknown == 1
