"""What every other part may use: errors, feedback, units, secrets, URLs and text."""
