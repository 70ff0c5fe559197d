from consensus.adapters.frameworks.openai_agents import *
