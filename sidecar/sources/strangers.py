"""Tells another server's log from a rotated one, where the name could be either, as `games.2.log` could."""

import re
from pathlib import PurePath

from sidecar.sources.generation import Generation
from sidecar.sources.naming import unpacked_name

_HOSTNAME = re.compile(rb"\\sv_hostname\\([^\\\n]*)")
_SLACK_NS = 2 * 10**9


def strangers(live_name: str, live: Generation | None, files: list[Generation]) -> dict[Generation, str]:
    """Those of `files` that are taken for other servers' logs, each with the reason."""
    name = PurePath(live_name)
    whole, stem, suffix = re.escape(live_name), re.escape(name.stem), re.escape(name.suffix)
    doubtful = re.compile(rf"{whole}[_-](\d{{1,3}})|{stem}\.(\d{{1,3}}){suffix}")
    matches = {file: doubtful.fullmatch(unpacked_name(file.path.name)) for file in files}
    numbers = {file: int(match[1] or match[2]) for file, match in matches.items() if match}
    is_rotated_otherwise = any(
        re.match(rf"{whole}\.\d", file.path.name) for file in files if not matches[file]
    )

    def reason(file: Generation, number: int) -> str | None:
        ours, theirs = (_HOSTNAME.search(each.head) if each else None for each in (live, file))
        if ours and theirs and ours[1] != theirs[1]:
            return "it has another sv_hostname"
        if live and not file.is_compressed and file.stat.st_mtime_ns > live.stat.st_mtime_ns + _SLACK_NS:
            return "it was written to later than this log"
        if is_rotated_otherwise:
            return "this log is rotated under other names"
        if number > 1 and {number - 1, number + 1}.isdisjoint(numbers.values()):
            return "its number is in no series"
        return None

    return {file: why for file, number in numbers.items() if (why := reason(file, number))}
