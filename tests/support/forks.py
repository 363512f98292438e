"""The real `sidecar` command in a process of its own, forked from one that has done the imports."""

import multiprocessing
import os
import sys

_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload(
    [
        "pytest",
        "uvloop",
        "sqlalchemy.dialects.sqlite",
        "sidecar.cli.live",
        "sidecar.console.web.site",
        "sidecar.daemon.service",
        "sidecar.sources.http",
        "sidecar.store.migrations",
    ]
)


def fork(arguments, stdout, stderr, *, env=None, cwd=None, prepare=()):
    """The started process. It appends to the two files, and first calls the functions in `prepare`."""
    given = ([*map(str, arguments)], stdout, stderr, os.environ | (env or {}), cwd, prepare)
    process = _FORKS.Process(target=_main, args=given)
    process.start()
    return process


def _main(arguments, stdout, stderr, environment, cwd, preparations):
    from sidecar.cli import main

    os.environ.clear()
    os.environ.update(environment)
    for number, path in ((1, stdout), (2, stderr)):
        with path.open("ab") as file:
            os.dup2(file.fileno(), number)
    if cwd:
        os.chdir(cwd)
    for prepare in preparations:
        prepare()
    sys.argv = ["sidecar", *arguments]
    main()
