"""How long DeepSensor's autoregressive sampling takes on a grid. Its weights are random: they do not matter."""

import signal
import time

import deepsensor.torch  # noqa: F401
import numpy as np
from deepsensor.data.task import Task
from deepsensor.model import ConvNP

problem = np.load("problem.npz")
field, side = problem["values"][-1], len(problem["values"][-1])
points = np.indices(field.shape, np.float32).reshape(2, -1) / side
shown = np.random.default_rng(0).random(field.size) < 0.05
parts = {"X_c": [points[:, shown]], "Y_c": [field.reshape(1, -1)[:, shown]], "X_t": [points], "Y_t": None}
model = ConvNP(
    dim_yc=(1,),
    dim_yt=1,
    likelihood="cnp",
    unet_channels=(32, 32, 32),
    internal_density=side,
    encoder_scales=2 / side,
    decoder_scale=1 / side,
)


def give_up(*_: object) -> None:
    raise TimeoutError


signal.signal(signal.SIGALRM, give_up)
signal.alarm(int(problem["seconds"]))
start, finished = time.perf_counter(), True
try:
    model.ar_sample(Task({"time": 0, "ops": [], **parts}), int(problem["members"]))
except TimeoutError:
    finished = False
np.savez("timing.npz", seconds=time.perf_counter() - start, finished=finished)
