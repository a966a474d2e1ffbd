"""The columns and keys that a call names in a frame."""
