"""Enforce a policy through Claude Code's hooks, with one process for each event."""
