"""Models, frameworks and the config file. Import the module that you need."""

import consensus

__path__.append(f"{consensus.__path__[0]}/released/adapters")  # Old import paths.
