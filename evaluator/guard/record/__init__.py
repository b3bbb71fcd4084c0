"""How a conversation is written to its store and its audit log. No front end imports this."""
