"""Replay, metrics, statistics, sweeps, reach and policy tests."""
