"""What every layer needs: errors, limits, and reading and writing files."""
