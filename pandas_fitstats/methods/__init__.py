"""One module or package for each question that a user can ask, with its own options."""
