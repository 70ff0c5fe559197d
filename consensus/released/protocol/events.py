from consensus.machine.events import *
