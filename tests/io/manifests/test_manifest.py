import unicodedata
from datetime import datetime

import openpyxl
import pytest

from steadyslide.core.errors import ManifestError
from steadyslide.io.manifests.manifest import read_manifest, require_files

CLEAN = """\
slide,annotation,patient,split,mpp,Grade
col utérin/a 1.ndpi,a.ndpa,007,train,0.46,"2, 3"
b.svs,,NA,,,
"""
SEMICOLONS = """\
slide;annotation;patient;split;mpp;Grade
col utérin\\a 1.ndpi;a.ndpa;007;train;0,46;2, 3
b.svs;;NA;;;
"""


@pytest.fixture
def read(tmp_path):
    def read(content):
        path = tmp_path / "manifest.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_manifest(path)

    return read


def assert_clean(entries, folder):
    assert [
        (e.slide, e.name, e.annotation, e.patient, e.split, e.mpp, e.columns["Grade"])
        for e in entries
    ] == [
        (
            folder / "col utérin/a 1.ndpi",
            "col utérin/a 1.ndpi",
            folder / "a.ndpa",
            "007",
            "train",
            0.46,
            "2, 3",
        ),
        (folder / "b.svs", "b.svs", None, "NA", None, None, ""),
    ]


SAVED = {
    "clean": CLEAN,
    "semicolons": SEMICOLONS,
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "Windows code page": SEMICOLONS.replace("\n", "\r\n").encode("cp1252"),
    "Unicode text": SEMICOLONS.replace(";", "\t").encode("utf-16"),
    "old Mac lines": CLEAN.replace("\n", "\r"),
    "header's case": CLEAN.replace("slide,annotation", " Slide , ANNOTATION"),
    "title": "sep=;\nSlide\nCervix, 2024;;\n;;\n" + SEMICOLONS,
    "empty rows": CLEAN.replace("\n", "\n\n,,,,,\n"),
    "empty columns": "," + CLEAN.replace("\n", ",,\n,"),
    "short row": CLEAN.replace("NA,,,", "NA"),
    "header twice": CLEAN.replace("b.svs", CLEAN.splitlines()[0] + "\nb.svs"),
    "R's gaps": CLEAN.replace("b.svs,,NA,,,", "b.svs,NA,NA,NA,NA,"),
    "words": CLEAN.replace("train,0.46", "Training,0.46 µm"),
}


@pytest.mark.parametrize("way", SAVED)
def test_every_way_to_save_it_gives_the_same(read, tmp_path, way):
    assert_clean(read(SAVED[way]), tmp_path)


def test_a_workbook_is_read_as_excel_shows_it(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Notes"])
    sheet = book.create_sheet()
    sheet.append(["Cervix cohort"])
    sheet.append([])
    sheet.append(["Slide", "annotation", "patient", "split", "MPP", "Grade", "domain"])
    sheet.append(["col utérin\\a 1.ndpi", "a.ndpa", 7, "train", 0.46, "2, 3", 40.0])
    sheet.append(["b.svs", None, "NA", None, None, None, datetime(2024, 3, 1)])
    sheet["K5"] = "rescan?"
    sheet["C4"].number_format = "000"
    book.save(tmp_path / "cohort.xlsx")
    entries = read_manifest(tmp_path / "cohort.xlsx")
    assert_clean(entries, tmp_path)
    assert [entry.domain for entry in entries] == ["40", "2024-03-01"]


@pytest.mark.parametrize(
    "written", ["Scans\\É.NDPI", "D:\\lab\\Scans\\é.ndpi", "\\\\nas\\lab\\scans\\é.ndpi"]
)
def test_paths_from_windows_find_files_from_a_mac(read, tmp_path, written):
    slide = tmp_path / "scans" / unicodedata.normalize("NFD", "é.ndpi")
    slide.parent.mkdir()
    slide.touch()
    assert read(f"slide\n{written}\n")[0].slide.samefile(slide)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "it is empty"),
        ("file,patient\na,1", "no column named slide; it begins with 'file', 'patient'"),
        ("slide,patient\n", "lists no slides"),
        ("slide,Slide\na,b", "two columns named slide"),
        ("slide,patient\na,1\n\n,2", "line 4: it names no slide"),
        ("slide\na\n./a", "line 3: ./a is on line 2 too"),
        ("slide,split\na,holdout", "line 2: split is 'holdout'"),
        ("slide,mpp\na,40x", "line 2: mpp is '40x'"),
        ("slide,mpp\na,0", "line 2: mpp is '0'"),
        ("slide,mpp\na,0,5", "line 2: more cells"),
        ('slide,note\na,"open\nb,x\nc,y', "line 2: .*quote"),
        (b"\xd0\xcf\x11\xe0", "old or encrypted Excel"),
        (b"PK\3\4 and no more", "Cannot read"),
    ],
)
def test_a_bad_manifest_is_named_with_the_cause(read, content, cause):
    with pytest.raises(ManifestError, match=cause) as error:
        read(content)
    assert "manifest.csv" in str(error.value)


def test_a_misspelt_column_is_pointed_out(read, caplog):
    read("slide,Patient ID,grade\na,1,2")
    (warning,) = caplog.messages
    assert "'Patient ID' is not used. Did you mean patient?" in warning


def test_cells_under_no_header_are_pointed_out(read, caplog):
    read("slide,mpp,\na,1,5")
    assert "not used: '5' (line 2)" in caplog.text


def test_missing_files_are_listed(read, tmp_path):
    (tmp_path / "a").touch()
    with pytest.raises(ManifestError, match=r"do not exist: \S+\Wa\.ndpa, \S+\Wb\. "):
        require_files(read("slide,annotation\na,a.ndpa\nb,"), tmp_path / "manifest.csv")
