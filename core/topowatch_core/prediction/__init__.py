"""When each meter samples, the shared level, and what its neighbours predict for it."""
