"""Buckets, resources, volumes and the cache."""
