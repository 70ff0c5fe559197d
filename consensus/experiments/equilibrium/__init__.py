"""Whether ECON's controller learns the equilibrium of a game that has a known one."""
