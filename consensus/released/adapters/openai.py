from consensus.adapters.models.openai import *
