"""Councils on the recorded replies of real models."""
