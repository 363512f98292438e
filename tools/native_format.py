"""Writes the native log's schema and reference from the events: python -m tools.native_format"""

import json
from functools import reduce
from operator import or_
from pathlib import Path

import msgspec

from sidecar.events import EVENT_TYPES
from sidecar.parsers.native import RECORD_TYPES

DOCS = Path(__file__).parents[1] / "docs"
PAGE, SCHEMA = DOCS / "native-log.md", DOCS / "native-log.schema.json"
HEADING = "| `type` | Fields | Meaning |\n|---|---|---|\n"


def schema():
    head = {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "One line of the game-sidecar native log, version 1",
    }
    return head | msgspec.json.schema(reduce(or_, (*EVENT_TYPES, *RECORD_TYPES)))


def schema_text():
    return json.dumps(schema(), indent=1) + "\n"


def _kind(field):
    if "anyOf" in field:
        return _kind(next(choice for choice in field["anyOf"] if choice.get("type") != "null"))
    if "enum" in field:
        return " / ".join(field["enum"])
    if field["type"] == "array":
        return "[x, y, z]" if "prefixItems" in field else _kind(field["items"]) + "s"
    return field["type"]


def page_text():
    """The page, with its last table written afresh."""
    rows = []
    for event in (schema()["$defs"][kind.__name__] for kind in EVENT_TYPES):
        fields = [
            f"**`{name}`** {_kind(field)}" if name in event["required"] else f"`{name}` {_kind(field)}"
            for name, field in event["properties"].items()
            if name not in ("type", "t")
        ]
        meaning = " ".join(event.get("description", "").split())
        rows.append(f"| `{event['properties']['type']['enum'][0]}` | {', '.join(fields)} | {meaning} |\n")
    return PAGE.read_text().partition(HEADING)[0] + HEADING + "".join(rows)


if __name__ == "__main__":
    SCHEMA.write_text(schema_text())
    PAGE.write_text(page_text())
