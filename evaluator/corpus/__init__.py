"""Scenarios, their files, and importers for recorded conversations."""
