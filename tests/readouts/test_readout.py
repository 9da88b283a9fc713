"""A read-out's description is all that the rest of the package and the manual need."""

import json
import shutil
import sys

import pytest

from steadyslide.readouts import MARKERS
from steadyslide.readouts.result import KINDS
from tests.commands import ROOT, run
from tests.readouts.phantoms import strip

BROWN_AREA = """
from pydantic import Field

from steadyslide.readouts.readout import Figures, Measurement, Readout


class AreaFigures(Figures):
    brown_um2: int = Field(description="The brown area.")


class BrownArea(Readout):
    section = "area"
    figures = AreaFigures
    min_dab: float = Field(200, description="In hundredths of optical density.")

    def detect(self, stains, compartments):
        return stains.brown(1) >= self.min_dab

    def measure(self, slide, marker):
        return Measurement(AreaFigures(brown_um2=slide.positives.sum()))
"""


def test_a_new_read_out_takes_one_file_and_one_line(tmp_path):
    package = shutil.copytree(ROOT / "src/steadyslide", tmp_path / "steadyslide") / "readouts"
    (package / "area.py").write_text(BROWN_AREA)
    listing = package / "__init__.py"
    listed = listing.read_text("utf-8").replace('"CD3"', '"Ki67": "area:BrownArea", "CD3"')
    listing.write_text(listed, "utf-8")
    strip(half=150, side=480).save(tmp_path)
    (tmp_path / "mine.yaml").write_text("area: {min_dab: 20}")
    command = "-m steadyslide measure phantom.png --marker ki67 --epithelium phantom_mask.png"
    command += " --mpp 1 --settings mine.yaml --out out"
    printed = run(sys.executable, *command.split(), cwd=tmp_path)
    area = json.loads((tmp_path / "out/phantom/summary.json").read_bytes())["brown_um2"]
    assert area == pytest.approx(300 * 75, rel=0.02)
    pages = [(tmp_path / one / "index.html").read_text("utf-8") for one in ("out", "out/phantom")]
    assert all(f"Ki67 brown_um2: {area}" in text for text in (printed, *pages))


@pytest.mark.parametrize("marker", MARKERS)
def test_the_manual_has_a_row_for_each_figure_and_setting(marker):
    kind, manual = KINDS[marker], (ROOT / "docs/measure.md").read_text("utf-8")
    rows = [f"| `{key}` | {one.description} |" for key, one in kind.figures.model_fields.items()]
    rows += [
        f"| `{kind.section}.{key}` | `{json.dumps(one.default)}` | {one.description} |"
        for key, one in kind.model_fields.items()
    ]
    assert [row for row in [MARKERS[marker], *rows] if row not in manual] == []
