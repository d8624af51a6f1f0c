from emulator.engine.world cimport World
from emulator.jobs.redundant.job cimport RedundantJob
