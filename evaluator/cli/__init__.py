"""The command line: one module per verb, and no logic."""

import gc

# Here, so that it holds for click's import too. Imports make many objects and no garbage.
gc.set_threshold(100_000)
