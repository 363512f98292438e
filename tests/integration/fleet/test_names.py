from pathlib import Path

import pytest

from sidecar.daemon.names import name_servers
from sidecar.errors import SidecarError


def test_a_hundred_logs_are_named_by_their_folders_in_any_order():
    logs = [f"/srv/{port}/main/games.log" for port in range(27000, 27100)]
    names = name_servers(logs, "eu")
    assert list(names) == [f"eu-{port}" for port in range(27000, 27100)]
    assert name_servers(logs[::-1], "eu") == names
    assert name_servers(logs[:2], "eu").items() <= names.items()


def test_where_no_one_folder_tells_them_apart_several_do():
    logs = [f"/srv/{mode}/{number}/main/games.log" for mode in ("ctf", "ffa") for number in (1, 2)]
    assert list(name_servers(logs, "eu")) == ["eu-ctf-1", "eu-ctf-2", "eu-ffa-1", "eu-ffa-2"]
    assert list(name_servers(["/games.log", "/srv/games.log"], "eu")) == ["eu", "eu-srv"]


def test_a_name_that_is_given_depends_on_nothing_else():
    assert name_servers(["duel=/srv/a=b.log", "/srv/games.log", "cs=udp://127.0.0.1:9000"], "eu") == {
        "duel": Path("/srv/a=b.log"),
        "eu": Path("/srv/games.log"),
        "cs": "udp://127.0.0.1:9000",
    }


def test_a_path_with_an_equals_sign_is_a_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "port=1.log").touch()
    for log in ("port=1.log", "./port=2.log", "*=3.log"):
        assert name_servers([log], "eu") == {"eu": tmp_path / log}


@pytest.mark.parametrize(
    ("logs", "cause"),
    [
        (["_fleet=/a.log"], "'_fleet' cannot name a server"),
        (["a+b=/a.log"], "cannot name a server"),
        (["=/a.log"], "cannot name a server"),
        (["n" * 65 + "=/a.log"], "cannot name a server"),
        (["one="], "has no log"),
        (["one=/a.log", "one=/b.log"], "two logs would be the server one"),
        (["eu=/a.log", "/b.log"], "two logs would be the server eu"),
        (["one=/a.log", "two=/srv/../a.log"], "/a.log is given twice"),
        (["/srv/a.log", "/srv/a.txt"], "name each"),
    ],
)
def test_names_that_cannot_work_are_refused(logs, cause):
    with pytest.raises(SidecarError, match=cause):
        name_servers(logs, "eu")
