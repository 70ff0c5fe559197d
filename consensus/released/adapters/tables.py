from consensus.adapters.files.tables import *

Table = QuestionTable
