"""Protocols compared on accuracy and cost."""
