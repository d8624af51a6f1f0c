"""Runs AccaSim, in its own environment: `python accasim_peer.py SWF NODES CORES`."""

import collections
import collections.abc
import json
import sys
from pathlib import Path

collections.Mapping = collections.abc.Mapping  # AccaSim predates Python 3.10

from accasim.base.allocator_class import FirstFit  # noqa: E402
from accasim.base.scheduler_class import FirstInFirstOut  # noqa: E402
from accasim.base.simulator_class import Simulator  # noqa: E402

if __name__ == "__main__":
    trace, nodes, cores = sys.argv[1], int(sys.argv[2]), int(sys.argv[3])
    system = {
        "groups": {"node": {"core": cores, "mem": 1 << 30}},
        "resources": {"node": nodes},
        "equivalence": {"processor": {"core": 1}},
        "start_time": 1,  # with 0 it reports no makespan
    }
    Path("system.json").write_text(json.dumps(system))
    dispatcher = FirstInFirstOut(FirstFit())
    simulator = Simulator(trace, "system.json", dispatcher, RESULTS_FOLDER_PATH=str(Path.cwd()))
    simulator.start_simulation(system_status=False)
