import numpy as np
from hypothesis import given
from hypothesis.extra.numpy import array_shapes, arrays
from scipy import ndimage

from steadyslide.core.morphology import components


@given(arrays(bool, array_shapes(min_dims=2, max_dims=2, max_side=9)))
def test_components_are_measured_as_scipy_does(mask):
    found, values = components(mask, 4), np.arange(mask.size).reshape(mask.shape)
    assert len(found.area) - 1 == ndimage.label(mask)[1]
    for label, (rows, columns) in enumerate(ndimage.find_objects(found.labels), 1):
        inside = found.labels == label
        assert (found.height[label], found.width[label]) == inside[rows, columns].shape
        assert found.area[label] == inside.sum()
        assert found.mean(values)[label] == values[inside].mean()
        edges = inside[0], inside[-1], inside[:, 0], inside[:, -1]
        assert found.borders[label] == sum(edge.any() for edge in edges)
        assert np.array_equal(found.where(np.arange(len(found.area)) == label), inside)
