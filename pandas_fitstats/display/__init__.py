"""A result for people: tables, plots and their wording."""
