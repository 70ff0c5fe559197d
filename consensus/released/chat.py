from consensus.protocols.tools import *
