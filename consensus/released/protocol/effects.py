from consensus.machine.effects import *
