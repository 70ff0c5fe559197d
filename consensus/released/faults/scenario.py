from consensus.faults.simulator.scenario import *
