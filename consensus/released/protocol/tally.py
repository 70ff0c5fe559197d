from consensus.machine.tally import *
