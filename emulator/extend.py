"""What a plug-in needs, from one place that stays put when the modules behind it move."""

from emulator.cluster.shape import Shape, role
from emulator.config.distributions import AnyDistribution
from emulator.config.fields import FilePath, Section, setting
from emulator.config.schema import Params
from emulator.config.workload import WorkloadParams
from emulator.engine.job import Job
from emulator.engine.kind import Kind
from emulator.engine.lifecycle import JobState
from emulator.engine.service import Service
from emulator.engine.workload import Workload, WorkloadGenerator
from emulator.engine.world import World
from emulator.plugins import Registry
from emulator.protocol import Fields, JobSpec, Placement
from emulator.support.input_files import declare_input
from emulator.support.saved import Converted, Saved
from emulator.support.streams import stream
from emulator.support.text import TextFile
from emulator.traces.columns import Columns
from emulator.traces.rigid import RigidSpec
from emulator.traces.table import FileFormat, Row, Table, TableFormat

__all__ = [
    "AnyDistribution",
    "Columns",
    "Converted",
    "Fields",
    "FileFormat",
    "FilePath",
    "Job",
    "JobSpec",
    "JobState",
    "Kind",
    "Params",
    "Placement",
    "Registry",
    "RigidSpec",
    "Row",
    "Saved",
    "Section",
    "Service",
    "Shape",
    "Table",
    "TableFormat",
    "TextFile",
    "Workload",
    "WorkloadGenerator",
    "WorkloadParams",
    "World",
    "declare_input",
    "role",
    "setting",
    "stream",
]
