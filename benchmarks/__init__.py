"""Speed and scale, each as a ratio taken within one run. docs/reference.md has the main figures."""
