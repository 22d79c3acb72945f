"""Times pyops beside the copy floor and every installed peer. See docs/performance.md."""
