import pytest

from sidecar.errors import SidecarError
from sidecar.lab.labels import read_labels
from sidecar.typed_files import read_table, read_typed_text

TEXT = '# Zoë\nserver = "a"\n'


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32"])
def test_however_it_was_saved(tmp_path, encoding, newline):
    (tmp_path / "typed").write_bytes(TEXT.replace("\n", newline).encode(encoding))
    assert read_typed_text(tmp_path / "typed") == TEXT


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16-le"])
def test_an_encoding_without_a_mark_is_not_guessed(tmp_path, encoding):
    (tmp_path / "typed").write_bytes(("\n" + TEXT).encode(encoding))
    with pytest.raises(SidecarError, match="save it as UTF-8"):
        read_typed_text(tmp_path / "typed")


@pytest.mark.parametrize(("name", "reason"), [("absent", "no such file"), (".", "is a directory")])
def test_what_cannot_be_read_says_why(tmp_path, name, reason):
    with pytest.raises(SidecarError, match=reason):
        read_typed_text(tmp_path / name)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_table_reads_alike_however_it_was_saved(tmp_path, encoding):
    (path := tmp_path / "t.csv").write_bytes("Bans\r\nWhy;ID\r\n;\r\nx; Zoë\r\n".encode(encoding))
    assert list(read_table(path, [["id"]])) == [(4, ("Zoë",))]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("name,skill\na,950\nb,1.500\n", "line 3.*ambiguous"),
        ("name,skill\na,1\nb,2\nTotal,3\n", "line 4.*adds up"),
        ("name,skill,Skill\na,1,2\n", "two columns"),
    ],
)
def test_doubtful_labels_are_refused(tmp_path, text, cause):
    (path := tmp_path / "t.csv").write_text(text)
    with pytest.raises(SidecarError, match=cause):
        read_labels(path)


def test_utf8_that_looks_like_another_encoding_is_still_utf8(tmp_path):
    (path := tmp_path / "t.csv").write_bytes("name,skill\nAnn,18\n★Ann★,94\n".encode())
    assert read_labels(path) == {"Ann": 18, "★Ann★": 94}
