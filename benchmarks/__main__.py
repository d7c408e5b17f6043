"""Every timing, one after another: beside the peers, at scale, through each interface, and of a scheduled run.

python -m benchmarks DATA WORK [MEASURE...]

It takes about an hour, and 30 GB of disk. The machine should be idle. The peers get the same threads as Fieldcast.
"""

from benchmarks import interfaces, operations, scale, speed
from benchmarks.measuring import run_measures

MEASURES = {f"speed.{name}": measure for name, measure in speed.MEASURES.items()}
MEASURES |= {f"operations.{name}": measure for name, measure in operations.MEASURES.items()}
# These simulate their data, and the second uses the projects that the first leaves.
for prefix, module in (("scale", scale), ("interfaces", interfaces)):
    for name, measure in module.MEASURES.items():
        MEASURES[f"{prefix}.{name}"] = lambda data, work, measure=measure: measure(work)

if __name__ == "__main__":
    run_measures(__doc__, MEASURES, "data", "work")
