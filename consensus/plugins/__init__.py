"""Rules and protocols by name: which there are, what options they take, and how they are stored."""
