from consensus.machine.vote import *
