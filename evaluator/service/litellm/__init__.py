"""Guard every agent behind a LiteLLM proxy. `callback.py` runs in the proxy, and the rest here."""
