"""`policyeval store`."""
