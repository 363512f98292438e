import re
from pathlib import Path

from sidecar.settings import Settings
from sidecar.settings_loader import FIELDS, from_file, load_settings

ROOT = Path(__file__).parents[2]
EXAMPLE = ROOT / "config" / "sidecar.example.toml"


def test_the_example_shows_the_real_defaults():
    assert load_settings(EXAMPLE, {}) == Settings()
    assert set(from_file(EXAMPLE)) == {key for key, field in FIELDS.items() if field.default is not None}


def test_the_example_has_a_valid_value_for_every_setting(tmp_path):
    uncommented = tmp_path / "sidecar.toml"
    uncommented.write_text(re.sub(r"(?m)^# (\w+ = )", r"\1", EXAMPLE.read_text()))
    assert set(from_file(uncommented)) == set(FIELDS)
    assert load_settings(uncommented, {}).broker is not None


def test_the_manual_lists_every_setting():
    manual = (ROOT / "docs" / "settings.md").read_text()
    assert [key for key in FIELDS if f"| `{'.'.join(key)}` |" not in manual] == []
