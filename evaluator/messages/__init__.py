"""Lists of messages, in each provider's and framework's dialect, as calls, outputs and words."""
