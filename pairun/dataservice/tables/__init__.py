"""Serves tables to tasks, and stages the rows that they write."""
