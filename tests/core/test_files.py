import pytest

from steadyslide.core.files import drafting, write_json, write_text


def test_an_interrupted_write_leaves_the_earlier_file_and_no_draft(tmp_path):
    target = tmp_path / "a.txt"
    write_text(target, "whole")

    def write_half():
        with drafting(target) as draft:
            draft.write_text("ha")
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        write_half()
    assert [path.read_text() for path in tmp_path.iterdir()] == ["whole"]


def test_json_never_holds_nan(tmp_path):
    with pytest.raises(ValueError, match="JSON"):
        write_json(tmp_path / "a.json", {"auc": float("nan")})
    assert not list(tmp_path.iterdir())
