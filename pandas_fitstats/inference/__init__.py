"""Standard errors, intervals, tests and verdicts, on arrays. Nothing here knows of pandas."""
