"""The Byzantine consensus game, with and without a council."""
