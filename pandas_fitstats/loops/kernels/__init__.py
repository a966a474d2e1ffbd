"""The source of all compiled code. Its modules import Numba, and are read only to compile them.

A kernel takes integers and addresses, and returns an integer. It allocates nothing and cannot
raise, so its machine code runs without Numba and without the GIL.
"""
