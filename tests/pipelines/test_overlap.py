import numpy as np
import shapely
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from pipelines.overlap import overlaps

corners = st.lists(st.tuples(st.integers(-10, 90), st.integers(-10, 70)), min_size=3, max_size=6)


@given(st.lists(corners, min_size=1, max_size=3))
def test_shares_are_the_areas_of_the_intersections(outlines):
    polygons = [shapely.multipoints(np.array(points) / 10).convex_hull.buffer(0.01) for points in outlines]
    found, shares = overlaps(polygons, range(1, 5), range(2, 8)), np.zeros((len(polygons), 5, 8))
    shares[found.polygon, found.row, found.column] = found.share
    y, x = np.mgrid[1:5, 2:8]
    areas = shapely.area(shapely.intersection(np.array(polygons)[:, None, None], shapely.box(x, y, x + 1, y + 1)))
    assert_allclose(shares[:, 1:, 2:], areas, atol=1e-6)


def test_a_line_beside_a_polygon_covers_nothing():
    mixed = shapely.GeometryCollection([shapely.box(0, 0, 0.5, 1), shapely.LineString([(0, 0), (2, 2)])])
    assert np.column_stack(overlaps([mixed], range(2), range(2))).tolist() == [[0, 0, 0, 0.5]]
