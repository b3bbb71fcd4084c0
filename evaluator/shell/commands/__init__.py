"""Work out what a command does, from a table of programs and their options."""
