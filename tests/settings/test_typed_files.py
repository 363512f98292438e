import pytest

from sidecar.errors import SidecarError
from sidecar.typed_files import read_typed_text

TEXT = '# Zoë\nserver = "a"\n'


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("mark", ["", "\ufeff"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
def test_however_it_was_saved(tmp_path, encoding, mark, newline):
    (tmp_path / "typed").write_bytes((mark + TEXT.replace("\n", newline)).encode(encoding))
    assert read_typed_text(tmp_path / "typed") == TEXT


def test_a_code_page_is_not_guessed(tmp_path):
    (tmp_path / "typed").write_bytes(("\n" + TEXT).encode("cp1252"))
    with pytest.raises(SidecarError, match=r"line 2: .* save it as UTF-8"):
        read_typed_text(tmp_path / "typed")


@pytest.mark.parametrize(("name", "reason"), [("absent", "no such file"), (".", "is a directory")])
def test_what_cannot_be_read_says_why(tmp_path, name, reason):
    with pytest.raises(SidecarError, match=reason):
        read_typed_text(tmp_path / name)
