"""One page on a set of models. It arranges the results of the other methods."""
