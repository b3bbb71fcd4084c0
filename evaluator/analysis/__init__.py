"""What holds for every possible call: diffs, proofs and lint."""
