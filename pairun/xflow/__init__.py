"""PAI's workflow packages: reading, keeping, and turning a command that names one into statements."""
