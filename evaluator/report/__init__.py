"""Rendering. Nothing below this layer prints."""
