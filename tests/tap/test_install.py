"""`sidecar tap install` and `remove`, on homes and games made for the purpose."""

import os
import zipfile
from importlib import import_module

import pytest

from sidecar.errors import SidecarError
from sidecar.tap import find_home
from sidecar.tap.install import MODULE_NAME
from tests.support import needs
from tests.support.command import sidecar

GAME = b"\x7fELF vmMain"


@pytest.fixture
def home(tmp_path):
    (tmp_path / "home").mkdir()
    return tmp_path / "home"


@pytest.fixture
def base(tmp_path):
    folder = tmp_path / 'a "base" \\ é ??/'  # nothing here may reach the compiler as C
    (folder / "baseoa").mkdir(parents=True)
    (folder / "baseoa" / MODULE_NAME).write_bytes(GAME)
    return folder


def refusal(*args, **options):
    done = sidecar("tap", *args, **options)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1), done.stderr
    return done.stderr


def test_install_update_and_remove(home, base):
    needs.program("cc")
    install, tap = ("install", "--home", home, "--base", base), home / "baseoa" / MODULE_NAME
    done = sidecar("tap", *install)
    assert "  +set vm_game 0\n" in done.stdout, done.stderr
    assert done.stdout.endswith(f"  sidecar run {home}/baseoa/sidecar.jsonl\n")
    assert os.fsencode(base / "baseoa" / MODULE_NAME) + b"\0" in tap.read_bytes()
    assert tap.stat().st_mode & 0o777 == 0o644

    with tap.open("rb") as loaded:
        assert "could not build" in refusal(*install, env={"CC": "false"})
        assert os.fstat(loaded.fileno()).st_ino == tap.stat().st_ino
        assert sidecar("tap", *install).returncode == 0
        assert os.fstat(loaded.fileno()).st_ino != tap.stat().st_ino
    assert "is a tap itself" in refusal("install", "--home", home, "--module", tap)

    (home / "baseoa" / "sidecar.jsonl").touch()
    assert "Removed" in sidecar("tap", "remove", "--home", home).stdout
    assert "no tap" in sidecar("tap", "remove", "--home", home).stdout
    assert [path.name for path in tap.parent.iterdir()] == ["sidecar.jsonl"]


@pytest.mark.parametrize("linked", [False, True])
def test_another_module_is_neither_overwritten_nor_removed(home, base, linked):
    theirs = home / "baseoa" / MODULE_NAME
    theirs.parent.mkdir()
    if linked:
        theirs.symlink_to("not mounted today")
    else:
        theirs.write_bytes(GAME)
    before = theirs.lstat()
    assert "is not the tap" in refusal("install", "--home", home, "--base", base)
    assert "is not the tap" in refusal("remove", "--home", home)
    assert (theirs.lstat().st_ino, theirs.lstat().st_mtime_ns) == (before.st_ino, before.st_mtime_ns)


def test_no_compiler(home, base):
    said = refusal("install", "--home", home, "--base", base, env={"PATH": str(home), "CC": ""})
    assert "no compiler was found" in said
    assert not list(home.iterdir())


def test_a_compiler_without_headers(home, base):
    compiler = f"{needs.program('cc')} -nostdinc -I {home}"
    assert "libc6-dev" in refusal("install", "--home", home, "--base", base, env={"CC": compiler})


def test_no_game(home):
    assert "no game found" in refusal("install", "--home", home, "--base", home)


def test_a_qvm_mod_is_sent_to_its_text_log(home, base):
    (home / "mod").mkdir()
    (home / "mod" / "broken.pk3").write_text("half a download")
    with zipfile.ZipFile(home / "mod" / "mod.pk3", "w") as pack:
        pack.writestr("vm/qagame.qvm", "")
    said = refusal("install", "--home", home, "--base", base, "--game", "mod")
    assert "only as a QVM" in said
    assert said.endswith(f"sidecar run {home}/mod/games.log\n")
    assert "not a native" in refusal("install", "--home", home, "--module", home / "mod" / "mod.pk3")


def test_mistaken_folders(home, base):
    assert "not a folder" in refusal("install", "--home", home / "absent")
    assert "the one above" in refusal("install", "--home", base / "baseoa")
    assert "not a path" in refusal("install", "--home", home, "--game", home / "baseoa")


def test_the_home_is_found_only_when_there_is_no_doubt(home, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setattr(import_module("sidecar.tap.install"), "_SERVICE_HOMES", tmp_path)
    with pytest.raises(SidecarError, match="start it once"):
        find_home()
    (tmp_path / "ctf.oa").mkdir()
    assert find_home() == tmp_path / "ctf.oa"
    (home / ".openarena").mkdir()
    with pytest.raises(SidecarError, match=r"several.*\.openarena.*ctf\.oa"):
        find_home()
