"""These scripts serve the project's developers, and are not in the wheel."""
