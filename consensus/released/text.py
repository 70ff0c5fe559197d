from consensus.protocols.text.protocol import *
