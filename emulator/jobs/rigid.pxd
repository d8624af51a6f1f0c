from emulator.cluster.job cimport Job
from emulator.cluster.world cimport World
