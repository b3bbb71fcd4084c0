"""Where conversations live: append-only logs of events, which processes can share."""
