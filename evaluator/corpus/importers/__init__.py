"""Recorded conversations, in other programs' formats, as scenarios."""
