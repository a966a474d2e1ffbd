"""What every layer may use: threads, optional dependencies and advice."""
