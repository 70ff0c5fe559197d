from consensus.machine.budget import *
