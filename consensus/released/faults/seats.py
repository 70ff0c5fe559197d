from consensus.faults.simulator.seats import *

Turn = SeatCall
