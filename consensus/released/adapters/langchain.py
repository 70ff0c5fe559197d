from consensus.adapters.frameworks.langchain import *
