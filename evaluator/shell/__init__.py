"""Read a shell command, and say what it does to which files and hosts."""
