from consensus.machine.verdict import *
