"""``over``: each series, fold or date is scored apart, and the scores are averaged."""
