"""Data-parallel training with an adaptive batch size, after Pollux (Qiao et al., OSDI 2021)."""

from emulator.jobs.elastic.kind import Elastic

KIND = Elastic
