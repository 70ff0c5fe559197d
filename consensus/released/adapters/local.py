from consensus.adapters.models.local import *
