"""What a test concludes."""

VERDICTS = ("better", "worse", "inconclusive")
