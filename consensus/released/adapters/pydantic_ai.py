from consensus.adapters.frameworks.pydantic_ai import *
