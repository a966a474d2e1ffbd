"""The source of all compiled code. Only ``constants`` and ``target`` are read to run it.

A kernel takes integers and addresses, and returns an integer. It allocates nothing and cannot
raise, so its machine code runs without Numba and without the GIL. Every function here that is
declared with ``@kernel`` is compiled, and ``native/checked.py`` calls it by its name.
"""
