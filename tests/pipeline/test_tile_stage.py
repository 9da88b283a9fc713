import json

import pytest
from PIL import Image

from steadyslide.core.errors import AnnotationError
from steadyslide.pipeline.project import Project
from steadyslide.pipeline.stages.split import split
from steadyslide.pipeline.stages.tile import tile
from tests.io.annotations.files import feature, geojson, square
from tests.models import scene


def test_sparse_labels_need_a_negative_example(tmp_path):
    params = {"name": "a", "task": "pixels", "runs": {"a": {}}, "labels": {"sparse": True}}
    (tmp_path / "params.yaml").write_text(json.dumps(params))
    (data := tmp_path / "data").mkdir()
    rows = ["slide,annotation,split,mpp"]
    for seed, name in enumerate(("train", "val", "test")):
        Image.fromarray(scene(seed=seed)[0]).save(data / f"{name}.png")
        rows.append(f"{name}.png,a.json,{name},1")
    (data / "manifest.csv").write_text("\n".join(rows))
    target = feature(square(200, 200, 20), name="epithelium")
    (data / "a.json").write_text(geojson(target))
    split(Project(tmp_path))
    with pytest.raises(AnnotationError, match="no slide has an example of what is not epithelium"):
        tile(Project(tmp_path))
    (data / "a.json").write_text(geojson(target, feature(square(50, 50, 20), name="other")))
    assert "Tiled 3 of 3" in tile(Project(tmp_path))
