import pytest

from sidecar.api.ban_lists import read_bans
from sidecar.errors import SidecarError
from sidecar.ids import account_id

GUID = "0123456789ABCDEF0123456789ABCDEF"
BANS = {account_id("STEAM_0:1:7"): "aimbot, twice", account_id(GUID): ""}


@pytest.mark.parametrize(
    "text",
    [
        f"# bans\nSTEAM_1:1:7 aimbot, twice\n\n{GUID}\n[U:1:15]\n",
        f'"76561197960265743","aimbot, twice"\r\n"{GUID.lower()}",""\r\n',
        f"banid 0 [U:1:15] // aimbot, twice\n {GUID} ",
        f"{GUID}, https://steamcommunity.com/profiles/76561197960265743/\nU:1:15\taimbot, twice",
        f"Our bans\n\nID;Name;Steam ID;Reason\n1;Zoë;'76561197960265743;aimbot, twice\n;;;\n2;Bo;{GUID};\n",
    ],
    ids=range(5),
)
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_every_spelling_gives_the_same_bans(tmp_path, text, encoding):
    (tmp_path / "bans").write_bytes(text.encode(encoding))
    found = read_bans(tmp_path / "bans")
    assert found.keys() == BANS.keys()
    assert found[account_id("STEAM_0:1:7")] == "aimbot, twice"


def test_a_date_in_a_note_is_no_id(tmp_path):
    (tmp_path / "bans").write_text("STEAM_0:1:7 20240105 aimbot")
    assert list(read_bans(tmp_path / "bans").values()) == ["20240105 aimbot"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (f"{GUID}\nSomeNickname\n", "line 2: 'SomeNickname' is no GUID"),
        ("steamid;note\n7,65612E+16;x\n", "line 2: a spreadsheet has rounded"),
        ("7.65612E+16\n", "line 1: a spreadsheet has rounded"),
        ("guid,note\n,aimbot\n", "line 2: the id is missing"),
        ("STEAM_ID_LAN\n", "no GUID"),
        ("0" * 32, "no GUID"),
        ("# none yet\n", "holds no ids"),
    ],
)
def test_what_is_no_id_is_named(tmp_path, text, cause):
    (tmp_path / "bans").write_text(text)
    with pytest.raises(SidecarError, match=cause):
        read_bans(tmp_path / "bans")
