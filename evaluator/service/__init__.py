"""`policyeval serve`: decisions over HTTP."""
