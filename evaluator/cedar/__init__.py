"""Cedar: text to AST to decision function. Knows nothing of agents."""
