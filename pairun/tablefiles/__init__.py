"""Tables from and to files: import, export and tunnel."""
