"""The rows and the scores as figures."""
