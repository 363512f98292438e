import pytest

from sidecar.errors import SidecarError
from sidecar.lab.labels import read_labels
from sidecar.typed_files import read_table


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "cp1252"])
def test_a_table_reads_alike_however_it_was_saved(tmp_path, encoding):
    (path := tmp_path / "t.csv").write_bytes("Bans\r\nWhy;ID\r\n;\r\nx; Zoë\r\n".encode(encoding))
    assert list(read_table(path, ["id"])) == [(4, ("Zoë",))]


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
