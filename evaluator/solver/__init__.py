"""What holds for every possible call: the encoding, and examples that are replayed.

`rulings` turns a defense into formulas of `terms`, over the variables in `unknowns`. `laws` adds
what holds of every real call, and `solver` looks for a model. `writing` makes a conversation of it,
which `examples` replays through the real evaluator. `search` does all that for each tool.
"""
