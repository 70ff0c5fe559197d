from consensus.machine.digest import *
