import shutil

import pytest

from steadyslide.core.errors import SlideError
from steadyslide.io.slides.files import group_slides, list_files, slide_digest


def find_slides(folder):
    return list(group_slides(list_files(folder)))


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


VMS = {"v.vms": "[Virtual Microscope Specimen]\nImageFile=v(0,0).jpg\n", "v(0,0).jpg": "1"}
MRXS = {"m.mrxs": "", "m/Data0000.dat": "1", "m/preview.jpg": ""}


def test_hidden_companion_and_other_files_are_not_slides(tmp_path):
    others = [
        "b/é x.NDPI",
        "b/é x.NDPI.ndpa",
        "a.svs",
        "._a.svs",
        ".cache/c.png",
        "d.png/notes.txt",
    ]
    write(tmp_path, dict.fromkeys(others, "") | VMS | MRXS)
    found = [path.relative_to(tmp_path).as_posix() for path in find_slides(tmp_path)]
    assert found == ["a.svs", "b/é x.NDPI", "m.mrxs", "v.vms"]


def test_linked_folders_are_entered_once_and_no_link_leads_out_through_a_loop(tmp_path, caplog):
    write(
        tmp_path, dict.fromkeys(["lab/z/deep/a.svs", "share/x/b.svs", "share/c.svs", "d.svs"], "")
    )
    links = {"lab/alias": "lab/z/deep", "lab/far": "share/x", "lab/up": "."}
    links |= {"share/x/back": "lab", "share/x/up": "share"}
    for link, target in links.items():
        (tmp_path / link).symlink_to(tmp_path / target)
    lab = tmp_path / "lab"
    assert find_slides(lab) == [lab / "far/b.svs", lab / "z/deep/a.svs"]
    assert all(
        f"Left out {lab / name}:" in caplog.text for name in ("alias", "up", "far/back", "far/up")
    )


@pytest.mark.parametrize("files", [VMS, MRXS])
def test_the_digest_follows_companion_files_and_not_the_place(tmp_path, files):
    slide, companion, *_ = files
    write(tmp_path / "one", files)
    write(tmp_path / "same", files)
    write(tmp_path / "other", files | {companion: "2"})
    one, same, other = (slide_digest(tmp_path / name / slide) for name in ("one", "same", "other"))
    assert one == same != other


def test_a_dicom_series_is_one_slide(shared, tmp_path):
    for file in (shared / "formats/slides/dicom").iterdir():
        shutil.copyfile(file, tmp_path / file.name)
    whole = slide_digest(tmp_path)
    assert find_slides(tmp_path) == [tmp_path / "boxes_0.dcm"]
    assert slide_digest(tmp_path / "boxes_1.dcm") == whole
    (tmp_path / "boxes_1.dcm").unlink()
    assert slide_digest(tmp_path) != whole


def test_a_missing_slide_is_named(tmp_path):
    with pytest.raises(SlideError, match=r"a\.svs does not exist"):
        slide_digest(tmp_path / "a.svs")
