"""Agreement on real rescans, cross-validated by section.

    python -m benchmarks.rescans WORK RECIPE NAME [--use HOW] [--start NAME] [--set KEY=VALUE]...

trains the recipe's run `stability` on its data and three quarters of the sections, once for each
fold, and pools the sections that were left out. The models stay in WORK/NAME. --test also scores
the labelled test slides. --model BUNDLE scores that bundle on all sections, and trains nothing.
"""

import argparse
import csv
import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
from ruamel.yaml import YAML

from benchmarks import without_pairs
from steadyslide.evaluation.agreement import agreement_by
from steadyslide.evaluation.checking import gather_evidence
from steadyslide.evaluation.evaluating import Evaluator
from steadyslide.io.manifests.draft import write_manifest
from steadyslide.io.manifests.inputs import gather_inputs
from steadyslide.models.bundle import load_bundle
from steadyslide.models.card import Calibration, PostProcessing
from steadyslide.pipeline.project import Project
from steadyslide.pipeline.scaffold import init
from steadyslide.pipeline.stages.split import split
from steadyslide.pipeline.stages.tile import tile
from steadyslide.pipeline.stages.train import train
from steadyslide.pipeline.stages.validate import validate

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
FOLDS = 4
PHONES = ("galaxy", "iphone13", "iphone6", "itel", "moto", "redmi")
# What each way keeps of a training section's row; a way with no rescan needs one model only.
USES = {
    "pairs": lambda row: row,
    "unpaired": lambda row: row | {"section": ""},
    "fitted": lambda row: row,
    "plism": lambda row: row if row["section"].startswith("plism") else None,
    "none": lambda row: None,
}


def cohort(name):
    return gather_inputs([DATA / name / "manifest.csv"], None)


def fold_of_sections():
    sections = sorted({entry.section for entry in cohort("rescans")})
    sets = ([s for s in sections if s.startswith(kind)] for kind in ("mitos", "plism", "focus"))
    return {section: n % FOLDS for own in sets for n, section in enumerate(own)}


def group(overlap):
    if overlap.domain.startswith("plism"):
        return "phones" if overlap.domain.endswith(PHONES) else "scanners"
    return overlap.domain


def trained(options, fold):
    """Return the fold's finished model, and its F1 in each labelled domain."""
    folder, kept = options.work / f"_{options.name}", options.work / options.name / str(fold)
    record = kept / ("test.json" if options.test else "val.json")
    if not record.exists():
        project = prepared(options, folder, fold)
        split(project)
        if kept.exists():
            bundle = load_bundle(kept).with_card(calibration=Calibration())  # it is fitted again
        else:
            for stage in tile, validate:
                stage(project)
            train(project, "stability")
            bundle = load_bundle(project.trained(project.replicates("stability")[0]))
        after = PostProcessing(**dict(project.params.post_processing_for("stability")))
        entries = [e for e in project.entries(0) if options.test or e.split != "test"]
        evaluator = Evaluator(entries, project.params)
        bundle, scores = evaluator.evaluate(bundle.with_card(post_processing=after))
        bundle.save(kept)
        real = scores.where(lambda case: not case.stress).grouped(lambda c: (c.split, c.domain))
        record.write_text(json.dumps({" ".join(key): one.value("f1") for key, one in real.items()}))
    return load_bundle(kept), json.loads(record.read_text())


def prepared(options, folder, fold):
    if not folder.exists():
        init(folder, options.recipe, [DATA / options.recipe, DATA / "rescans"], False, str)
        shutil.copy(folder / "data" / "manifest.csv", folder / "all.csv")
    with (folder / "all.csv").open(encoding="utf-8-sig") as table:
        rows, folds = list(csv.DictReader(table)), fold_of_sections()
    scans = (row for row in rows if row["section"] and folds[row["section"]] != fold)
    scans = filter(None, (USES[options.use](row | {"split": "train"}) for row in scans))
    write_manifest(folder / "data/manifest.csv", [*(r for r in rows if not r["section"]), *scans])
    shutil.rmtree(folder / "splits", ignore_errors=True)
    yaml = YAML(typ="safe")
    params = yaml.load(folder / "params.yaml")
    # With folds of its own, the recipe's first.
    params["split"]["only_fold"], params["evaluate"]["stress_domains"] = 0, []
    params["evaluate"]["severities"] = [2]
    if options.start:  # its model of this fold, or its only one
        starts = sorted((options.work / options.start).iterdir())
        params["train"]["start_from"] = str(starts[fold % len(starts)])
    for key, value in (setting.split("=") for setting in options.set):
        *path, last = key.split(".")
        section = params
        for name in path:
            section = section[name]
        section[last] = yaml.load(value)
    yaml.dump(params, folder / "params.yaml")
    return Project(folder)


def measure(bundles, work, normalise=None):
    """Print agreement, each fold by its own model, and the spread over staining protocols."""
    folds, slides, spreads = fold_of_sections(), [], []
    rescans, protocols = cohort("rescans"), cohort("protocols")
    if normalise:
        rescans, protocols = (
            without_pairs.normalised(one, normalise, work) for one in (rescans, protocols)
        )
    for fold, bundle in enumerate(bundles):
        own = [entry for entry in rescans if folds[entry.section] == fold]
        slides += gather_evidence(own, [bundle])[0].slides
    for evidence in gather_evidence(
        [replace(entry, section=None) for entry in protocols], list(dict.fromkeys(bundles))
    ):
        totals = {}
        for slide in evidence.slides:
            amount = slide.area_mm2 if slide.count is None else slide.count
            totals[slide.entry.domain] = totals.get(slide.entry.domain, 0) + amount
        spreads.append(np.std(list(totals.values())) / np.mean(list(totals.values())))
    for name, found in agreement_by((s.overlap for s in slides if s.overlap), group).items():
        count = "" if found.count is None else f", count change {found.count_change:.1%}"
        print(
            f"{name}: Dice {found.dice:.3f}, area change {found.area_change:.1%}{count}; "
            f"finds {found.share:.0%} against {found.reference_share:.0%}"
        )
    print(f"protocols: deviation over mean {np.mean(spreads):.1%}")


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("work", type=lambda path: Path(path).resolve())
    parser.add_argument("recipe")
    parser.add_argument("name")
    parser.add_argument("--use", choices=USES, default="pairs")
    parser.add_argument("--start", help="The NAME of a model to adapt.")
    parser.add_argument("--set", action="append", default=[])
    parser.add_argument("--test", action="store_true")
    parser.add_argument("--model", type=Path)
    parser.add_argument("--normalise", choices=without_pairs.NORMALISERS)
    options = parser.parse_args()
    if options.use == "fitted":
        without_pairs.use_fitted_distortions()
    if options.model:
        return measure([load_bundle(options.model)] * FOLDS, options.work, options.normalise)
    results = [trained(options, fold) for fold in range(1 if options.use == "none" else FOLDS)]
    shutil.rmtree(options.work / f"_{options.name}", ignore_errors=True)
    for domain in results[0][1]:
        values = [f1[domain] for _, f1 in results]
        print(f"{domain}: F1 {np.mean(values):.4f} ({min(values):.4f} to {max(values):.4f})")
    bundles = [bundle for bundle, _ in results] * (FOLDS // len(results))
    return measure(bundles, options.work, options.normalise)


if __name__ == "__main__":
    main()
