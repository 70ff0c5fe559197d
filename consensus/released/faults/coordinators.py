from consensus.faults.injectors.econ import *
