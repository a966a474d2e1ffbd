"""What every call shares: its columns, keys, options and metrics, checked before data is read."""
