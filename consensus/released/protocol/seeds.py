from consensus.machine.seeds import *
