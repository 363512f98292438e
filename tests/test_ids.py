import pytest

from sidecar.ids import account_id, is_default_name, name_id, player_id


def test_every_spelling_of_a_steam_account_is_one_id():
    spellings = ["STEAM_0:1:11101", "steam_1:1:11101", "[U:1:22203]", "U:1:22203", " 76561197960287931 "]
    assert {player_id(spelling) for spelling in spellings} == {account_id("[U:1:22203]")}
    assert account_id("STEAM_0:0:11101") != account_id("STEAM_0:1:11101")


@pytest.mark.parametrize(
    "raw", ["", "0", "0" * 32, "BOT", "STEAM_ID_LAN", "STEAM_ID_PENDING", "[U:1:0]", "\x05"]
)
def test_placeholders_are_no_account(raw):
    assert account_id(raw) is None


def test_an_id_stands_for_itself():
    assert player_id(name_id("Marnix").upper()) == name_id("Marnix")


def test_names_accounts_and_bots_never_share_an_id():
    assert len({name_id("Sarge"), name_id("Sarge", bot=True), account_id("Sarge")}) == 3


@pytest.mark.parametrize(
    ("name", "default"),
    [
        ("UnnamedPlayer", True),
        ("Unknown Soldier", True),
        ("Unknown Soldier 2", True),
        ("(1)Player", True),
        ("", True),
        ("47", False),
        ("Playerone", False),
    ],
)
def test_default_names(name, default):
    assert is_default_name(name) is default
