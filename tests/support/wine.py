"""The wheel, installed in Windows' own Python and run under Wine."""

import os
import subprocess
import sys
import threading
from contextlib import contextmanager
from pathlib import PureWindowsPath

from tests.support import needs

# Rust extensions, such as pydantic-core, want a DLL that Wine 8 lacks. Its one function has an older name.
_RANDOM_BYTES = "LIBRARY bcryptprimitives\nEXPORTS\nProcessPrng = advapi32.SystemFunction036\n"
_PATIENCE_S = 150


def _call(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout[-2000:] + done.stderr[-4000:]


class Windows:
    """A Wine prefix of its own in `folder`. Programs start in `drive`, which is their `C:\\`."""

    def __init__(self, folder):
        self._wine, self._server = needs.program("wine"), needs.program("wineserver")
        self._micromamba = needs.program("micromamba")
        self._linker = needs.program("x86_64-w64-mingw32-ld")
        self._folder = folder
        self.drive = folder / "prefix" / "drive_c"
        self._python = self.drive / "python"
        self._env = {
            "PATH": os.environ["PATH"],
            "HOME": str(folder),
            "LC_ALL": "C.UTF-8",
            "WINEPREFIX": str(self.drive.parent),
            "WINEDEBUG": "-all",
            "WINEPATH": r"C:\python\Library\bin",
            # NumPy crashes on Wine's C runtime. The others would offer downloads and add menu entries.
            "WINEDLLOVERRIDES": "ucrtbase=n,b;mscoree,mshtml,winemenubuilder.exe=",
        }

    def __enter__(self):
        try:
            self._install()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        for option in ("--kill", "--wait"):
            subprocess.run([self._server, option], env=self._env)

    def _install(self):
        # Wine's own services keep the streams of the program that starts them, so they get none of ours.
        quiet = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
        self.drive.parent.mkdir()
        subprocess.run([self._server, "--persistent"], env=self._env, check=True, **quiet)
        subprocess.run([self._wine, "winecfg", "-v", "win10"], env=self._env, check=True, **quiet)

        platform = ("--platform", "win-64", "--override-channels", "--channel", "conda-forge")
        _call(self._micromamba, "create", "--yes", "--prefix", self._python, *platform, "python=3.11")
        # Unlike pip, uv chooses dependencies for another system than the one it runs on.
        _call(
            *(sys.executable, "-m", "uv", "pip", "install", "--python", sys.executable),
            *("--python-platform", "x86_64-pc-windows-msvc", "--python-version", "3.11"),
            *("--target", self._python / "Lib" / "site-packages", "--refresh-package", "game-sidecar"),
            needs.CHECKOUT,
        )
        exports = self._folder / "random_bytes.def"
        exports.write_text(_RANDOM_BYTES)
        _call(self._linker, "--shared", "--entry", 0, "-o", self._python / "bcryptprimitives.dll", exports)

    def name(self, path):
        return str(PureWindowsPath("C:/", path.relative_to(self.drive)))

    def python(self, *args, stdin=b"", code=0):
        """What it prints, which must be UTF-8."""
        with self.running(*args) as program:
            program.process.stdin.write(stdin)
            program.process.stdin.close()
            assert program.wait() == code, program.output
        return program.output

    @contextmanager
    def running(self, *args):
        process = subprocess.Popen(
            [self._wine, r"C:\python\python.exe", *map(str, args)],
            cwd=self.drive,
            env=self._env | {"SIDECAR_ANALYSIS__INCLUDE_BOTS": "true"},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        )
        with process:
            program = Program(process)
            try:
                yield program
            except AssertionError as error:
                error.add_note(program.output[-4000:])
                raise
            finally:
                process.kill()
                program.wait()


class Program:
    def __init__(self, process):
        self.process = process
        self._lines = []
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    @property
    def output(self):
        return b"".join(self._lines).decode().replace("\r\n", "\n")

    def wait(self):
        code = self.process.wait(_PATIENCE_S)
        self._reader.join(_PATIENCE_S)
        return code

    def _read(self):
        for line in self.process.stdout:
            self._lines.append(line)
