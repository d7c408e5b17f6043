import numpy as np
import shapely
import xarray as xr
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

from pipelines.pictures import Painter


def test_each_district_is_filled_with_its_islands_and_without_its_enclaves():
    town = shapely.box(1, 1, 2, 2)
    county = shapely.MultiPolygon([shapely.box(0, 0, 3, 3).difference(town), shapely.box(4, 0, 5, 1)])
    places = {"district": ["town", "county"], "geometry": ("district", np.array([town, county]))}
    painter = Painter(xr.Dataset({"cases": (("time", "district"), [[0, 9]])}, places, {"variable": "cases"}))
    canvas, scale = FigureCanvasAgg(Figure()), painter.scale(np.array([0, 9]))
    painter.paint(axes := canvas.figure.add_subplot(), np.array([0, 9]), scale, "")
    canvas.draw()
    for point, value in {(1.5, 1.5): 0, (0.5, 2.5): 9, (4.5, 0.5): 9}.items():
        x, y = axes.transData.transform(point).astype(int)
        np.testing.assert_allclose(np.asarray(canvas.buffer_rgba())[-y, x], scale.to_rgba(value, bytes=True), atol=1)
