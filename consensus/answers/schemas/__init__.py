"""Checking data against a JSON Schema that may come from a stranger."""
