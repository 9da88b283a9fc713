import gzip
import random
import re

import pytest

from steadyslide.core.errors import AnnotationError
from steadyslide.data.labels.description import describe_annotation
from steadyslide.io.annotations.reading import MAX_OUTLINE_BYTES, read_annotation
from steadyslide.settings.labels import LabelSettings
from tests.io.annotations import files
from tests.io.annotations.files import labels_of, square

SLIDE = files.slide_of(100, 80)
SQUARE = square(50, 40, 20)
SAMPLES = {
    "ndpa": files.ndpa(
        files.freehand(square(0, 0, 10_000), title="epithelium"),
        files.view_state("<x>0</x><y>0</y><radius>900</radius>", "dot", "circle"),
        files.view_state("<x>0</x><y>0</y>", "pin", "pin"),
    ),
    "geojson": files.geojson(
        files.feature(SQUARE, name="epithelium", measurements=[{"name": "a", "value": 1}]),
        files.feature([[square(0, 0, 9), square(2, 2, 3)]], kind="MultiPolygon", color=[1, 2, 3]),
        files.feature([(1, 2)], kind="MultiPoint", objectType="detection"),
    ),
    "asap": files.asap(
        files.asap_shape(SQUARE, "epithelium"),
        files.asap_shape(square(0, 0, 9), kind="Rectangle"),
        epithelium="tissue",
    ),
    "imagescope": files.imagescope(
        files.layer(files.region(SQUARE), name="epithelium"),
        files.layer(
            files.region([(0, 0), (70, 0), (70, 70)]),
            files.region([(70, 70), (0, 70), (0, 0)]),
            files.region([(5, 5), (9, 9)], kind=2, negative=1),
        ),
    ),
}
TOKENS = re.compile(r'"[^"]*"|-?\d+|\[[^\[\]]*\]|\{[^{}]*\}|<\w+[^<>]*/>|<(\w+)>[^<]*</\1>')
ODD = [
    *("", "0", "-1", "1e308", "1e-320", "999999999999", "9" * 400, "NaN", "null", "true", "1,5"),
    *("[]", "[[]]", "{}", '""', '"-7"', '"nan"', '"²"', '"\\ud800"', '"99999999999"', "<a/>"),
]


def mutated(text, rng):
    for _ in range(rng.randint(1, 3)):
        tokens = list(TOKENS.finditer(text, rng.randrange(len(text) // 2))) or [re.match("", text)]
        token, donor = rng.choice(tokens), rng.choice(tokens)
        text = text[: token.start()] + rng.choice([rng.choice(ODD), donor[0]]) + text[token.end() :]
    content = bytearray(text.encode())
    if rng.random() < 0.1:
        content[rng.randrange(len(content))] = rng.randrange(256)
    return bytes(content)


@pytest.mark.parametrize("kind", SAMPLES)
def test_formats_are_told_by_content(saved, kind):
    described = describe_annotation(saved(SAMPLES[kind], "wrong.png"), SLIDE)
    assert (described["format"], described["classes"]["epithelium"]["area_px"]) == (kind, 400)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("kind", SAMPLES)
def test_a_mutated_file_gives_a_result_or_our_own_error(saved, kind):
    rng, results, refusals = random.Random(kind), 0, 0
    for _ in range(300):
        path = saved(mutated(SAMPLES[kind], rng))
        try:
            assert all(shape.geometry.is_valid for shape in read_annotation(path, SLIDE).shapes)
            files.whole(labels_of(path, SLIDE, LabelSettings()), SLIDE)
            results += 1
        except AnnotationError:
            refusals += 1
    assert min(results, refusals) > 20


@pytest.mark.parametrize("definition", ['"epithelium"', 'SYSTEM "name.txt"'])
@pytest.mark.parametrize("root", ["annotations", "ASAP_Annotations", "Annotations"])
def test_entities_are_not_expanded(saved, root, definition):
    saved("epithelium", "name.txt")
    path = saved(f"<!DOCTYPE {root} [<!ENTITY a {definition}>]><{root}><title>&a;</title></{root}>")
    with pytest.raises(AnnotationError, match="entities"):
        read_annotation(path, SLIDE)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "is empty"),
        ("<svg/>", "is not an annotation"),
        ('{"name": "Tumor"}', "not a list of GeoJSON features"),
        (gzip.compress(b"[]"), "gzip"),
        ("[" * 100_000, "nested too deeply"),
        ("<annotations>" + "<a>" * 100_000, "nested more than"),
        (SAMPLES["ndpa"][:-30], r"line \d+"),
        (SAMPLES["asap"].replace('X="70"', 'X="inf"'), r"annotation 1 \(.*epithelium\) is damaged"),
    ],
    ids=range(8),
)
def test_a_bad_file_is_named_with_the_cause(saved, content, cause):
    with pytest.raises(AnnotationError, match=f"drawn.xml.*{cause}"):
        read_annotation(saved(content, "drawn.xml"), SLIDE)


@pytest.mark.parametrize(
    "content",
    [
        '<annotations><image><polygon label="a" points="0,0;9,0;9,9"/></image></annotations>',
        "<Annotations><Annotation><Coordinates/></Annotation></Annotations>",
        '<Annotations><Annotation class="a" points="0,0 9,0 9,9"/></Annotations>',
        files.imagescope(files.layer('<Polygon points="0,0 9,0 9,9"/>')),
        "<ASAP_Annotations><Annotations><Shape/></Annotations></ASAP_Annotations>",
        '{"features": [], "shapes": [{"points": [[0, 0], [9, 0], [9, 9]]}]}',
        '{"images": [], "annotations": []}',
        '[{"annotation": {"elements": []}}]',
    ],
    ids=range(8),
)
def test_another_programs_file_is_not_read_as_having_no_shapes(saved, content):
    with pytest.raises(AnnotationError, match=r"is not .* Export it as QuPath GeoJSON"):
        read_annotation(saved(content), SLIDE)


@pytest.mark.parametrize(
    "content",
    [
        files.ndpa(),
        files.geojson(),
        "[]",
        files.asap(tumour="None"),
        files.imagescope(),
        files.imagescope(files.layer("<RegionAttributeHeaders/>")),
    ],
    ids=range(6),
)
def test_a_viewers_file_with_no_shapes_is_read(saved, content):
    assert read_annotation(saved(content), SLIDE).shapes == []


def test_files_from_other_programs(shared):
    def areas(name):
        classes = describe_annotation(shared / "faults" / name, None)["classes"]
        return {name: (one["shapes"], one["area_px"]) for name, one in classes.items()}

    assert areas("dsa.geojson") == {"Other": (1, 674_041), "Tumor": (1, 674_041)}
    assert areas("halo.annotations") == {"Layer 1": (6, pytest.approx(505_113_000, rel=1e-5))}
    with pytest.raises(AnnotationError, match=r"is not NDP\.view"):
        areas("cvat.xml")


def test_an_oversized_or_missing_file_is_refused(saved, tmp_path):
    with saved("[").open("r+b") as file:
        file.truncate(MAX_OUTLINE_BYTES + 1)
    with pytest.raises(AnnotationError, match="larger than 512 MiB"):
        read_annotation(tmp_path / "annotation", SLIDE)
    with pytest.raises(AnnotationError, match="does not exist"):
        read_annotation(tmp_path / "absent", SLIDE)


def test_untitled_layers_are_described_by_colour(saved):
    layers = [files.layer(files.region(SQUARE), colour=colour) for colour in (255, 65280)]
    classes = describe_annotation(saved(files.imagescope(*layers)), None)["classes"]
    assert list(classes) == ["#ff0000", "#00ff00"]


@pytest.mark.parametrize(
    ("name", "outlines", "points", "skipped"),
    [
        ("ndpa/viewer-circles-freehand-rulers.ndpi.ndpa", 10, 0, 3),
        ("ndpa/handwritten-minimal.ndpa", 3, 0, 4),
        ("ndpa/handwritten-pin-openline.ndpa", 1, 1, 2),
        ("qupath/legacy-list-holes.json", 2, 0, 0),
        ("qupath/legacy-feature-multipoint.json", 0, 3, 0),
        ("qupath/legacy-cell-detection.geojson", 0, 0, 1),
        ("qupath/collection-mixed-shapes.geojson", 2, 8, 2),
        ("asap/five-shape-types.xml", 3, 1, 1),
        ("imagescope/three-layers.xml", 11, 0, 0),
        ("imagescope/negative-roa-and-rulers.xml", 1, 0, 10),
    ],
)
def test_files_from_the_viewers(shared, name, outlines, points, skipped):
    described = describe_annotation(shared / "formats/annotations" / name, None)
    totals = [sum(c[key] for c in described["classes"].values()) for key in ("shapes", "points")]
    assert [*totals, len(described["skipped"])] == [outlines, points, skipped]


def test_area_agrees_with_what_imagescope_recorded(shared):
    path = shared / "formats/annotations/imagescope/negative-roa-and-rulers.xml"
    outline, *cut_out = map(float, re.findall(r' Area="([\d.]+)"', path.read_text()))
    (shape,) = read_annotation(path, None).shapes
    assert shape.geometry.area == pytest.approx(outline - sum(cut_out), rel=1e-4)
