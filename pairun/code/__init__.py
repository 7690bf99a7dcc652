"""A job's code: fetching it, unpacking it, and scanning it."""
