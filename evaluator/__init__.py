"""Measure, review and enforce Cedar policies over an AI agent's tool calls."""
