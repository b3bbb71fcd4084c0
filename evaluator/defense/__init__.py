"""Tables, schema, validation and facts: from a call to a decision."""
