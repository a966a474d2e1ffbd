"""The public methods, and the front ends that say where their rows come from."""
