from consensus.machine.steps import *
