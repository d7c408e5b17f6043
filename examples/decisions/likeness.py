"""Which districts move with this one, and which past periods looked like now?

python examples/decisions/likeness.py DIR DISTRICT [--picture FILE.png]
"""

import argparse

import numpy as np
from matplotlib.collections import EllipseCollection
from matplotlib.figure import Figure

import fieldcast
from pipelines.decisions.likeness import alike_places, alike_times


def draw(axes, likeness, row, nearest, title):
    """Each row with an ellipse of two standard deviations; `row` in red and its nearest in blue."""
    mean, deviation = likeness.layout.mean, likeness.layout.deviation
    colours = np.where(np.isin(likeness.labels, nearest.index), "#0072B2", "#BBBBBB")
    colours[row] = "#D55E00"
    style = {"units": "xy", "offset_transform": axes.transData, "alpha": 0.15, "linewidth": 0}
    axes.add_collection(EllipseCollection(*4 * deviation.T, 0, offsets=mean, facecolors=colours, **style))
    on_top = np.argsort(colours != "#BBBBBB", kind="stable")
    axes.scatter(*mean[on_top].T, c=colours[on_top], s=8)
    axes.set_title(title, fontsize=10, parse_math=False)
    axes.set_aspect("equal", "datalim")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory")
    parser.add_argument("district")
    parser.add_argument("--picture")
    options = parser.parse_args()

    observations = fieldcast.open(options.directory).observations
    places = alike_places(observations)
    district = places.rows.number(options.district)
    companions = places.nearest(options.district)
    print(f"Chance of being among the 5 that move most like {places.labels[district]}:\n{companions.to_string()}\n")

    times = alike_times(observations)
    analogues = times.nearest(times.labels[-1])
    print(f"Chance of being among the 5 periods most like {times.labels[-1]}:\n{analogues.to_string()}")

    if options.picture:
        figure = Figure(figsize=(8, 3.4), layout="constrained")
        left, right = figure.subplots(1, 2)
        draw(left, places, district, companions, f"Districts, and those like {options.district}")
        draw(right, times, -1, analogues, f"Periods, and those like {times.labels[-1]}")
        figure.savefig(options.picture, dpi=90)
