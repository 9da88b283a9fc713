"""Does the out-of-domain warning catch the errors that real rescans show?

    python -m benchmarks.warning BUNDLE...

A pair is one rescan with its reference, and is warned about if either scan is.
"""

import sys
from dataclasses import replace
from pathlib import Path

from benchmarks.rescans import cohort
from steadyslide.evaluation.agreement import agreement
from steadyslide.evaluation.checking import gather_evidence
from steadyslide.models.bundle import load_bundle


def main(paths):
    bundles, pooled = [load_bundle(Path(path)) for path in paths], []
    vgh = [one for one in cohort("epithelium") if one.domain == "vgh"]
    vgh = [replace(one, annotation=None) for one in vgh]
    evidence = gather_evidence(cohort("rescans"), bundles), gather_evidence(vgh, bundles)
    for path, rescans, images in zip(paths, *evidence, strict=True):
        warned = {one.entry.name: bool(one.warning) for one in rescans.slides}
        overlaps = [one.overlap for one in rescans.slides if one.overlap]
        pairs = [(agreement([o]).dice, warned[o.slide] or warned[o.reference]) for o in overlaps]
        pooled += pairs
        mitos = [warned[o.slide] or warned[o.reference] for o in overlaps if "mitos" in o.domain]
        print(f"{path}: {summary(pairs)}")
        print(f"  MITOS pairs: {sum(mitos)} of {len(mitos)}")
        print(f"  vgh: {sum(bool(one.warning) for one in images.slides)} of {len(vgh)}")
    print(f"pooled: {summary(pooled)}")


def summary(pairs):
    bad = [warned for dice, warned in pairs if dice is not None and dice < 0.7]
    good = [warned for dice, warned in pairs if dice is not None and dice >= 0.95]
    return (
        f"warned about {sum(bad)} of {len(bad)} pairs with Dice under .7, "
        f"and {sum(good)} of {len(good)} with .95 or more"
    )


if __name__ == "__main__":
    main(sys.argv[1:])
