"""Keys as integer codes, which sort as the keys do."""
