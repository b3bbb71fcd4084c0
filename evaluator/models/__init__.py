"""Clients of the providers' APIs: which model, how to reach it, and each wire format."""
