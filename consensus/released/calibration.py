from consensus.rules.calibrated import *
