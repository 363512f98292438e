import re
from pathlib import Path

import sidecar.tap

SOURCES = Path(sidecar.tap.__file__).parent


def test_each_c_file_uses_only_those_above_it_in_the_header():
    _, *sections = re.split(r"^/\* (\w+\.c):", (SOURCES / "tap.h").read_text(), flags=re.MULTILINE)
    files, declarations = sections[::2], sections[1::2]
    assert {*files, "engine.c", "proxy.c"} == {path.name for path in SOURCES.glob("*.c")}
    for at, name in enumerate(files):
        below = set(re.findall(r"(\w+)\(", "".join(declarations[at + 1 :])))
        assert not below & set(re.findall(r"(\w+)\(", (SOURCES / name).read_text())), name
