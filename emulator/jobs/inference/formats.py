"""The workloads of DeepBoot's simulator (Chen et al., TPDS 2023): Pollux's, with requests."""

import re

from emulator.config.schema import Params
from emulator.jobs.elastic import formats as pollux
from emulator.jobs.inference.columns import request
from emulator.jobs.inference.fields import RequestSpec
from emulator.jobs.inference.params import InferenceParams
from emulator.protocol import JobSpec
from emulator.traces.table import Row, Table, TableFormat

_SERVICE = re.compile(r"infer-(?P<model>.*?)(-\d+)?", re.DOTALL)


def read(table: Table, params: Params) -> list[JobSpec]:
    """An application `infer-MODEL-K` makes a row a request. On other rows `duration` is unused."""
    training = pollux.training_reader(params)
    cold_starts = params.section(InferenceParams).cold_starts

    def read_spec(row: Row, name: str, submit: float) -> JobSpec:
        service = _SERVICE.fullmatch(row.required("application"))
        if service is None:
            return training(row, name, submit)
        if row.text("num_replicas") and row.whole("num_replicas") != 1:
            raise row.error("a request takes one GPU, so its num_replicas should be 1")
        fields = request(row, service[0], service["model"], cold_starts)
        spec: RequestSpec = {**JobSpec(id=name, submit=submit, kind="inference"), **fields}
        return spec

    return pollux.read_rows(table, read_spec)


DEEPBOOT = TableFormat("DeepBoot's workload CSV", pollux.COLUMNS | {"duration"}, read)
