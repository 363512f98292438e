from pathlib import Path

import pytest

from sidecar.errors import SidecarError
from sidecar.settings import DatabaseUrl, default_state_dir, local_folder, state_of
from sidecar.settings_loader import load_settings


def folder(**flags):
    return local_folder(load_settings(None, flags))


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        ("postgresql://ann:hunter2@db:5433/games", "postgresql://db:5433/games"),
        ("postgres://db/games?password=hunter2@x&sslmode=require", "postgresql://db/games"),
        ("postgresql://ann:hunter2@a:1,[::1]:2/games", "postgresql://a:1,[::1]:2/games"),
        ("postgresql:///games?host=/run/postgresql", "postgresql:///games"),
    ],
)
def test_a_database_is_shown_without_its_password(url, shown):
    state = state_of(load_settings(None, {"state": url}))
    assert (state.get_secret_value(), str(state)) == (url, shown)
    assert "hunter2" not in repr(state)


@pytest.mark.parametrize(
    "url",
    [
        "mysql://ann:hunter2@db/games",
        "postgresql+psycopg://ann:hunter2@db/games",
        "postgresql:/ann:hunter2@db/games",
        "'postgresql://ann:hunter2@db/games'",
        "host=db password=hunter2",
        "postgresql://ann:hunter2/x@db/games",
        "postgresql://ann:1/hunter2@db/games",
        "postgresql://ann:x@hunter2@db/games",
        "postgresql://ann:hunter2%@db/games",
        "postgresql://ann:hunter2",
    ],
)
def test_a_mistyped_url_is_not_quoted_and_becomes_no_folder(url):
    with pytest.raises(SidecarError, match="--state on the command line is not valid") as caught:
        load_settings(None, {"state": url})
    assert "hunter2" not in f"{caught.value} {DatabaseUrl(url)}"


def test_each_database_has_its_own_folder_for_journals():
    assert folder() == default_state_dir()
    assert folder(state="here") == Path("here")
    assert folder(state="postgresql://db/games", journals="there") == Path("there")
    games = folder(state="postgresql://ann:old@db/games")
    assert games.is_relative_to(default_state_dir())
    assert games == folder(state="postgres://bo:new@DB:5432/games?sslmode=require")
    for other in ("db/other", "db2/games", "db:1/games", "/games?host=/run"):
        assert folder(state=f"postgresql://{other}") != games
