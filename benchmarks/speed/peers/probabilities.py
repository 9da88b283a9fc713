"""Turn TIAToolbox's result into a map with one value a cell; 0 where it has none.

RESULT.zarr CELL OUT.npy
"""

import sys

import numpy as np
import zarr

result, cell = zarr.open(sys.argv[1], mode="r"), int(sys.argv[2])
values = result["probabilities"][..., 0]
if values.ndim == 1:
    columns, rows = result["coordinates"][:, :2].T // cell
    grid = np.zeros((rows.max() + 1, columns.max() + 1))
    grid[rows, columns] = values
else:
    grid = values[::cell, ::cell]
np.save(sys.argv[3], grid)
