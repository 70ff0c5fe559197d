"""Answers to an operator's questions about a journal: agreement, other councils' results and costs, and drift."""
