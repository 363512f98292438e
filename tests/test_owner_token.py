import stat
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import pytest

from sidecar.errors import SidecarError
from sidecar.owner_token import access_folder, owner_token
from sidecar.settings import Settings, default_state_dir


def test_all_who_start_at_once_get_one_private_token(tmp_path):
    settings, together = Settings(state=tmp_path / "state"), Barrier(8)

    def ask(_):
        together.wait()
        return owner_token(settings)

    with ThreadPoolExecutor(8) as pool:
        [token] = set(pool.map(ask, range(8)))
    assert (len(token), owner_token(settings)) == (32, token)
    assert token != owner_token(Settings(state=tmp_path / "other"))
    modes = {path.name: stat.S_IMODE(path.stat().st_mode) for path in settings.state.rglob("*")}
    assert modes == {"access": 0o700, "token": 0o600}


def test_a_copy_that_lost_its_modes_is_closed_again(tmp_path):
    settings = Settings(state=tmp_path)
    token = owner_token(settings)
    access_folder(settings).chmod(0o755)
    assert (owner_token(settings), stat.S_IMODE(access_folder(settings).stat().st_mode)) == (token, 0o700)


def test_a_token_that_is_set_is_the_owners_and_is_written_nowhere(tmp_path):
    assert owner_token(Settings(state=tmp_path, admin_token="sesame")) == "sesame"
    assert not list(tmp_path.iterdir())


def test_each_database_has_its_token_on_this_machine():
    one, other = (Settings(state=f"postgresql://127.0.0.1/{name}") for name in ("one", "other"))
    assert owner_token(one) == owner_token(one) != owner_token(other)
    assert access_folder(one).is_relative_to(default_state_dir())


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_the_file_may_be_edited_but_not_emptied(tmp_path, encoding):
    settings = Settings(state=tmp_path)
    owner_token(settings)
    (access_folder(settings) / "token").write_text("my-own\r\n", encoding)
    assert owner_token(settings) == "my-own"
    (access_folder(settings) / "token").write_text("\r\n", encoding)
    with pytest.raises(SidecarError, match="empty file"):
        owner_token(settings)


def test_a_state_that_is_no_folder_is_named(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(SidecarError, match=r"not a folder.*--state"):
        owner_token(Settings(state=tmp_path / "file"))
