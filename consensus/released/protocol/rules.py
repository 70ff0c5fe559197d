from consensus.machine.rules import *
from consensus.machine.settings import Pick as Pick
from consensus.machine.settings import Rule as Rule
