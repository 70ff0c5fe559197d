from consensus.protocols.deliberation import *
