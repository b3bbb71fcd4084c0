"""Oddities inside records that were read all the same, and how often each was met."""

from collections import Counter

Notes = Counter[str]
