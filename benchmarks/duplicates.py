"""Measure the near-duplicate check on the real sets: [PICTURE.png] to draw what it matches."""

import sys
import time
from collections import Counter, defaultdict
from itertools import combinations
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from PIL import Image, ImageOps

from steadyslide.data.checks.duplicates import DUPLICATE_OVERLAP, find_overlaps
from steadyslide.data.tiles.fingerprints import take_fingerprint
from steadyslide.data.tissue.mask import find_tissue
from steadyslide.io.manifests.manifest import read_manifest
from steadyslide.io.slides.slide import open_slide

DATA = Path(__file__).resolve().parents[2] / "shared/data"
COPIED_PER_SET = 20


def cropped(image):
    width, height = image.size
    return image.crop((width // 8, height // 16, width, height - height // 16))


# Each gives the copy and how much larger its pixels are. All are saved as JPEG of quality 75.
COPIES = {
    "Saved again": lambda image: (image, 1),
    "Mirrored": lambda image: (ImageOps.mirror(image), 1),
    "Quarter turn": lambda image: (image.rotate(90, expand=True), 1),
    "Half size": lambda image: (image.reduce(2), 2),
    "Cropped by 1/8": lambda image: (cropped(image), 1),
    "Turned 7°, cropped": lambda image: (cropped(image.rotate(7, 3, fillcolor="white")), 1),
}


def fingerprint(path, mpp):
    with open_slide(path, mpp) as slide:
        return take_fingerprint(slide, find_tissue(slide))


def duplicates(groups, prints):
    found = find_overlaps(groups, prints.__getitem__)
    return {(a, b) for a, b, share in found if share >= DUPLICATE_OVERLAP}


def matches_within(sets):
    """Every patient counts as a split of their own, so that any false alarm shows."""
    print("| Set | Images | Search | Near-duplicates | Partial overlaps |\n|---|--:|--:|--:|--:|")
    pairs = []
    for name, (entries, prints) in sets.items():
        started = time.process_time()
        found = find_overlaps([entry.patient_key for entry in entries], prints.__getitem__)
        seconds = time.process_time() - started
        whole = sum(share >= DUPLICATE_OVERLAP for *_, share in found)
        print(f"| {name} | {len(entries):,} | {seconds:.1f} s | {whole} | {len(found) - whole} |")
        pairs += [(entries[a].slide, entries[b].slide, share) for a, b, share in found]
    for first, second, share in pairs:
        print(f"{first.relative_to(DATA)} and {second.name}: {share:.0%}")
    return pairs


def recall_of_rescans(sets):
    """For each two devices, one's scans train among all of `nuclei` and the other's test."""
    others, by_domain = sets["nuclei"][1], defaultdict(dict)
    for entry, one in zip(*sets["rescans"], strict=True):
        by_domain[entry.domain][entry.columns["section"]] = one
    found, total = Counter(), Counter()
    for first, second in combinations(by_domain, 2):
        if sections := sorted(by_domain[first].keys() & by_domain[second].keys()):
            prints = [by_domain[domain][name] for domain in (first, second) for name in sections]
            count = len(sections)
            groups = ["train"] * count + ["test"] * count + ["train"] * len(others)
            pairs, right = (
                duplicates(groups, prints + others),
                {(n, n + count) for n in range(count)},
            )
            kinds = ["all pairs"] + [first] * (first in ("plism-at2", "mitos-aperio", "in-focus"))
            found.update(dict.fromkeys(kinds, len(pairs & right)) | {"wrong": len(pairs - right)})
            total.update(dict.fromkeys(kinds, count))
    print("\n| Rescans of | Found |\n|---|--:|")
    for kind, count in total.items():
        print(f"| {kind} | {found[kind]} of {count} |")
    print(f"Wrong matches: {found['wrong']}")


def recall_of_copies(sets, scratch):
    print("\n| Set | " + " | ".join(COPIES) + " |\n|---|" + "--:|" * len(COPIES))
    for name in ("epithelium", "ihc", "lymphoma", "nuclei", "tubules", "idc"):
        entries, prints = sets[name]
        chosen = np.random.default_rng(0).choice(len(entries), COPIED_PER_SET, replace=False)
        groups, cells = ["train"] * len(entries) + ["test"] * len(chosen), []
        for change in COPIES.values():
            copies = []
            for entry in (entries[n] for n in chosen):
                image, factor = change(Image.open(entry.slide).convert("RGB"))
                image.save(scratch / "copy.jpg", quality=75)
                copies.append(fingerprint(scratch / "copy.jpg", entry.mpp and entry.mpp * factor))
            right = {(n, len(entries) + place) for place, n in enumerate(chosen)}
            cells.append(f"{len(duplicates(groups, prints + copies) & right)} of {len(chosen)}")
        print(f"| {name} | " + " | ".join(cells) + " |")


def draw(pairs, picture):
    sheet = Image.new("RGB", (3 * 620, -(-len(pairs) // 3) * 250))
    for number, (*paths, _) in enumerate(pairs):
        for side, path in enumerate(paths):
            corner = number % 3 * 620 + side * 302, number // 3 * 250
            sheet.paste(ImageOps.contain(Image.open(path), (300, 240)), corner)
    sheet.save(picture)


def main(picture=None):
    if not DATA.exists():
        sys.exit(f"Skipped: {DATA} is absent.")
    sets = {}
    for manifest in sorted(DATA.glob("*/manifest.csv")):
        entries = read_manifest(manifest)
        sets[manifest.parent.name] = entries, [fingerprint(e.slide, e.mpp) for e in entries]
    pairs = matches_within(sets)
    if picture:
        draw(pairs, picture)
    recall_of_rescans(sets)
    with TemporaryDirectory() as scratch:
        recall_of_copies(sets, Path(scratch))


if __name__ == "__main__":
    main(*sys.argv[1:])
