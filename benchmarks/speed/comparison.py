"""Steadyslide beside its peers, with their outputs checked against each other."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import tifffile

from benchmarks.speed.environments import peer_python
from benchmarks.speed.limit import decoding_seconds, segment_limit, tissue_of
from benchmarks.speed.pictures import MPP
from benchmarks.speed.processes import add_row, run, start_table
from benchmarks.speed.projects import TILE, TILE_PARAMS, emptied, split_project, tile_classifier
from benchmarks.speed.slides import slide
from steadyslide.data.tiles import shards
from steadyslide.io.slides.slide import open_slide
from steadyslide.models.bundle import load_bundle

PEERS = Path(__file__).with_name("peers")
# The slow comparisons take only the first two.
SLIDES = [("dense", "svs"), ("sparse", "ndpi"), ("dense", "ndpi"), ("sparse", "svs")]
PEER_BLOCK, DOT = 1024, 32  # in the model's pixels
MAX_PIXEL_DIFFERENCE = 2
MAX_MEAN_DIFFERENCE = 0.02  # of probability


def tile(work, path):
    """Return the cost of `steadyslide tile`, and the shard that it wrote."""
    project = split_project(work / "runs/tile", [{"slide": path, "split": "train"}], TILE_PARAMS)
    cost = run("steadyslide", "tile", cwd=project)
    return cost, next(project.glob(f"tiles/*/{shards.INDEX}")).parent


def segment(work, path, model):
    """Return the cost of `steadyslide segment`, its result folder and its summary."""
    out = emptied(work / "runs/segment")
    cost = run("steadyslide", "segment", path, "--model", model, "--out", out)
    summary = next(out.glob("*/summary.json"))
    return cost, summary.parent, json.loads(summary.read_bytes())


def warm_up(bench):
    """Cache Steadyslide's bytecode, as `peer_python` does for the peers."""
    path = slide(bench.work, "tiny", "sparse")
    tile(bench.work, path)
    segment(bench.work, path, bench.model)


def tiling(bench):
    work = bench.work
    times = "Decoding alone", "Steadyslide", "TIAToolbox", "Slideflow"
    start_table(work, "Tiling", "Slide", "Tiles", *times, "Speed-up", "Largest pixel difference")
    for layout, suffix in SLIDES[: 1 if bench.tiny else None]:
        path = slide(work, bench.size("base"), layout, suffix)
        ours, shard = tile(work, path)
        positions = _positions(shard)
        np.save(chosen := work / "runs/chosen.npy", positions >= 0)
        seconds, difference = [], 0
        for peer in "tiatoolbox", "slideflow":
            out, python = emptied(work / "runs/peer"), peer_python(work, peer)
            cost = run(python, PEERS / "tiling.py", peer, path, chosen, out, cwd=work)
            seconds.append(cost.seconds)
            difference = max(difference, _tile_difference(shard, positions, out))
        if difference > MAX_PIXEL_DIFFERENCE:
            raise RuntimeError(f"A peer's tiles of {path} differ by {difference} grey levels.")
        add_row(
            work,
            f"{layout} {suffix.upper()}",
            f"{positions.max() + 1:,}",
            *(f"{s:.1f} s" for s in (decoding_seconds(path, MPP), ours.seconds)),
            *(f"{s:.1f} s" for s in seconds),
            f"{min(seconds) / ours.seconds:.1f}×",
            difference,
        )


def _tile_difference(shard, positions, out):
    """Check that a peer cut the same tiles, and compare every tenth."""
    ours = np.memmap(shard / shards.PIXELS, np.uint8, "r").reshape(-1, TILE, TILE, 3)
    found, difference = [], 0
    for path in out.glob("*.bin"):
        columns, rows = np.load(path.with_suffix(".npy")).T
        found += (numbers := positions[rows, columns]).tolist()
        theirs = np.memmap(path, np.uint8, "r").reshape(-1, TILE, TILE, 3)
        apart = theirs[::10].astype(np.int16) - ours[numbers[::10]]
        difference = max(difference, int(np.abs(apart).max()))
    if sorted(found) != list(range(len(ours))):
        raise RuntimeError(f"A peer cut {len(found)} tiles that are not Steadyslide's {len(ours)}.")
    return difference


def classifier(bench):
    _compare_model(bench, "Tile classifier", tile_classifier(bench.work))


def pixels(bench):
    _compare_model(bench, "Pixel model", bench.model)


def _compare_model(bench, title, model):
    work, card = bench.work, load_bundle(model).card
    start_table(
        work,
        title,
        *("Slide", "Tissue", "Decoding + network", "Steadyslide", "Over the limit"),
        *("TIAToolbox, PyTorch", "TIAToolbox, ONNX Runtime", "Mean difference"),
    )
    for layout, suffix in SLIDES[: 1 if bench.tiny else 2]:
        path = slide(work, bench.size("base"), layout, suffix)
        ours, folder, summary = segment(work, path, model)
        area = summary["tissue_area_mm2"]
        limit = segment_limit(path, model, area)
        step = round(card.window.cell * card.mpp / MPP / summary["map_scale"]["x"])
        probability = tifffile.imread(folder / "probability.tif")[::step, ::step] / 255
        is_tiles = card.task == "tiles"
        mask = _positions(tile(work, path)[1]) >= 0 if is_tiles else _chosen_blocks(path, card.mpp)
        np.save(work / "runs/chosen.npy", mask)
        peers, differences = [], []
        for runtime in "pytorch", "onnxruntime":
            seconds, theirs = _tiatoolbox(work, runtime, model, path, card.window.cell)
            peers.append(f"{seconds:.1f} s ({seconds / ours.seconds:.1f}×)")
            scored = np.nonzero(probability)
            differences.append(np.abs(theirs[scored] - probability[scored]).mean())
        if not max(differences) <= MAX_MEAN_DIFFERENCE:
            raise RuntimeError(f"TIAToolbox's probabilities on {path} differ by {differences}.")
        add_row(
            work,
            f"{layout} {suffix.upper()}",
            f"{area:.0f} mm²",
            "{:.1f} + {:.1f} s".format(*limit),
            f"{ours.seconds:.1f} s",
            f"{ours.seconds / sum(limit):.2f}×",
            *peers,
            f"{max(differences):.4f}",
        )


def _positions(shard):
    """Return each tile's place in a shard, by row and column; -1 if it was rejected."""
    index = pd.DataFrame(np.load(shard / shards.INDEX))
    return index.pivot(index="row", columns="column", values="position").to_numpy()


def _chosen_blocks(path, mpp):
    """Mark blocks by a dot, or TIAToolbox would also run those with tissue only in their halo."""
    with open_slide(path) as opened:
        grid = opened.grid(mpp)
    dots = grid.coarsened(DOT)
    mask = np.zeros((dots.height, dots.width), bool)
    for block in grid.box.blocks(PEER_BLOCK):
        x, y = (block.x + block.width // 2) // DOT, (block.y + block.height // 2) // DOT
        mask[y, x] = tissue_of(path).touches(grid, block)
    return mask


def _tiatoolbox(work, runtime, model, path, cell):
    out, python = emptied(work / "runs/peer"), peer_python(work, "tiatoolbox")
    chosen = work / "runs/chosen.npy"
    cost = run(python, PEERS / "models.py", runtime, model, path, chosen, out, PEER_BLOCK)
    run(python, PEERS / "probabilities.py", next(out.glob("*.zarr")), cell, out / "map.npy")
    return cost.seconds, np.load(out / "map.npy")
