"""What a job's Python files import and use, found without running them."""
