"""The documents that a question is about: reading them, showing them to seats, and finding values in them."""
