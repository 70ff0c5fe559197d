"""How well reviewers stop harmful actions, with and without a prompt injection."""
