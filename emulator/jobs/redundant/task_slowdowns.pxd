from emulator.cluster.world cimport World
from emulator.jobs.redundant.job cimport RedundantJob
