from consensus.faults.simulator.invariants import *
