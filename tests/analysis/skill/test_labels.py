import pytest
from hypothesis import given
from hypothesis import strategies as st

from sidecar.errors import SidecarError
from sidecar.lab.labels import read_labels


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("labels") / "labels.csv"

    def read(data):
        path.write_bytes(data if isinstance(data, bytes) else data.encode())
        return read_labels(path)

    return read


@pytest.mark.parametrize(
    "data",
    [
        "name,skill\nZoë,1.5\nBo,-2\n",
        "\ufeffName;Skill\r\nZoë;1,5\r\n;\r\nBo;−2\r\n",
        "name,skill\rZoë,1.5\rBo,-2".encode("cp1252"),
        "name\tskill\nZoë\t1.5\nBo\t-2\n".encode("utf-16"),
        'Our ladder\n\nskill, clan, name\n"1.5", x, "Zoë"\n-2e0,,Bo\n,,Unrated\n',
        "name,skill\nZoë,1.5\nname,skill\nZoë,1.50\nBo,-2,,\n",
    ],
)
def test_the_same_labels_however_they_were_saved(read, data):
    assert read(data) == {"Zoë": 1.5, "Bo": -2}


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        ("", "no header"),
        ("Ada,1\n", "should be name,skill"),
        ("name,skill\n", "no labels"),
        ("name,skill\nAda,good\n", "line 2: the skill 'good' is not"),
        ("name,skill\nAda,nan\n", "line 2"),
        ("name,skill\n,3\n", "line 2: .* no name"),
        ("name,skill\nAda,1,5\n", "line 2: more cells"),
        ("name;skill\nAda;1,500\nBo;900\n", "write 1500 or 1.500"),
        ("name,skill\nAda,1\nAda,2\n", "line 3: 'Ada' has another skill on line 2"),
        (b"PK\x03\x04", "save it as CSV"),
    ],
)
def test_a_mistake_is_named(read, data, cause):
    with pytest.raises(SidecarError, match=cause):
        read(data)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(SidecarError, match=r"cannot read .*absent"):
        read_labels(tmp_path / "absent.csv")


@given(st.text('Ab01,;."-e\n\r\0 '))
def test_any_text_gives_labels_or_a_message(read, text):
    try:
        labels = read("name,skill\n" + text)
    except SidecarError:
        return
    assert labels
    assert all(name and abs(skill) < float("inf") for name, skill in labels.items())
