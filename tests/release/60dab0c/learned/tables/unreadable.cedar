// Tools whose schema could not be read, and which therefore always ask. Write the schema into
// tools.json, and give the tool its groups and @destination.
