from consensus.faults.simulator.history import *
