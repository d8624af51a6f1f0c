from emulator.cluster.world cimport World
