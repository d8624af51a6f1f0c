from emulator.engine.job cimport Job
