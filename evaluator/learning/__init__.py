"""`learn`: fit a policy to the benign conversations in an agent's logs."""
