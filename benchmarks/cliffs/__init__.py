"""Looks for calls that are slower than they should be."""
