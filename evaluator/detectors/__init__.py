"""From plain texts to scores: detectors, score tables, training and the scoring server."""
