"""Parameter-server training, after Optimus (Peng et al., EuroSys 2018) and DL2 (TPDS 2021)."""

from emulator.jobs.ps.kind import ParameterServer

KIND = ParameterServer
