"""Agent frameworks, as seats and with a council as their model. Import the module that you need."""
