from consensus.faults.simulator.subject import *
