from emulator.engine.job cimport Job
from emulator.engine.world cimport World
