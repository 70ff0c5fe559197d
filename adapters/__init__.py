"""Models, frameworks and the config file. Import the module that you need."""
