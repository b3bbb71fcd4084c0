"""Runs with a model in the loop: models × defenses × tasks × attacks."""
