from consensus.faults.simulator.vote_invariants import *
