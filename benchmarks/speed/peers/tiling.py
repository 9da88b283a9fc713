"""A peer's tiles of 128 px, written as raw pixels by two processes, as Steadyslide writes them.

PEER SLIDE CHOSEN.npy OUT, where CHOSEN says for each row and column whether to cut the tile.
"""

import sys
from multiprocessing import Process
from pathlib import Path

import numpy as np

SIZE = 128
WORKERS = 2


def tiatoolbox_reader(slide, chosen):
    from tiatoolbox.tools.patchextraction import SlidingWindowPatchExtractor

    def tiles(worker):
        patches = SlidingWindowPatchExtractor(slide, SIZE, input_mask=chosen, min_mask_ratio=0.5)
        for number in np.array_split(range(len(patches)), WORKERS)[worker].tolist():
            yield patches.coordinate_list[number, :2] // SIZE, patches[number]

    return tiles


def slideflow_reader(slide, chosen):
    import slideflow

    def tiles(worker):
        wsi = slideflow.WSI(slide, SIZE, SIZE // 2, roi_method="ignore", verbose=False)
        wsi.grid = chosen.T
        for tile in wsi.build_generator(
            shuffle=False,
            grayspace_fraction=1,
            whitespace_fraction=1,
            num_threads=1,
            shard=(worker, WORKERS),
        )():
            yield tile["grid"], tile["image"]

    return tiles


def write(tiles, out, worker):
    places = []
    with (out / f"{worker}.bin").open("wb") as file:
        for place, pixels in tiles(worker):
            file.write(np.ascontiguousarray(pixels).data)
            places.append(place)
    np.save(out / f"{worker}.npy", places)


def main(peer, slide, chosen, out):
    reader = {"tiatoolbox": tiatoolbox_reader, "slideflow": slideflow_reader}[peer]
    tiles = reader(slide, np.load(chosen))
    Path(out).mkdir()
    workers = [Process(target=write, args=(tiles, Path(out), n)) for n in range(WORKERS)]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()
    sys.exit(any(worker.exitcode for worker in workers))


if __name__ == "__main__":
    main(*sys.argv[1:])
