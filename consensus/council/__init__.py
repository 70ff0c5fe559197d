"""What an app touches: `Council`, `Chat` and the guard."""
