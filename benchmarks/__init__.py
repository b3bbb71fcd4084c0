"""Speed and scale, each as a ratio taken within one run. docs/performance.md has the figures."""
