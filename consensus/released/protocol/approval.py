from consensus.protocols.text.script import *
