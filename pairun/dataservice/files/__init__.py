"""Serves `oss://` and `s3://` files to tasks."""
