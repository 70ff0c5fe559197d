from consensus.machine.settings import *
