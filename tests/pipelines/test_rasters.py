import numpy as np
import pytest
import shapely

from pipelines.rasters import Frame, unwrapped

FRAME = Frame(west=0, south=0, width=1, height=1, shape=(2, 3))


def test_a_polygon_is_shared_out_by_area_however_small():
    shapes = np.array([shapely.box(0.5, 0, 2, 1), shapely.box(2.5, 1.5, 2.501, 1.501)])
    weights = FRAME.polygons(shapes, np.array(["wide", "tiny"])).weights.toarray()
    np.testing.assert_allclose(weights, [[1 / 3, 2 / 3, 0, 0, 0, 0], [0, 0, 0, 0, 0, 1]], atol=1e-5)


def test_a_boundary_without_area_or_with_stray_lines_still_has_a_place():
    sliver, spiked = shapely.Polygon([(1.2, 1.5), (1.8, 1.5), (1.4, 1.5)]), [(0, 0), (1, 0), (1.5, 0), (1, 0), (1, 1)]
    shapes = shapely.make_valid(np.array([sliver, shapely.Polygon(spiked)]))
    weights = FRAME.polygons(shapes, np.array(["sliver", "spiked"])).weights.toarray()
    np.testing.assert_allclose(weights, np.eye(6)[[4, 0]], atol=1e-5)


def test_two_gauges_at_one_position_both_count_and_have_noise_of_their_own():
    support = FRAME.points(np.array([1.5, 1.5]), np.array([0.5, 0.5]), np.array(["a", "b"]))
    assert support.weights.toarray().argmax(1).tolist() == [1, 1] and len(support.places.keys.unique()) == 2


@pytest.mark.parametrize("bounds", [(10, 50, 14, 52), (3, 3, 3, 3), (0, 5, 40, 5)])
def test_a_frame_holds_its_sites(bounds):
    frame = Frame.around(np.array(bounds), 50, degrees=True)
    assert frame.west < bounds[0] <= bounds[2] < frame.west + frame.width * frame.shape[1]
    assert frame.south < bounds[1] <= bounds[3] < frame.south + frame.height * frame.shape[0]


def test_islands_across_the_date_line_are_neighbours():
    assert unwrapped(np.array([178.0, -179.0])).tolist() == [178, 181]
    assert unwrapped(np.array([-2.0, 3.0])).tolist() == [-2, 3]
