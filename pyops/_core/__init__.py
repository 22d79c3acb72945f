"""What every operator shares: its definition's base, the call, and the cache of calls."""
