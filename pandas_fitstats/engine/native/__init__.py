"""The compiled code: its kernels, their build and cache, and the checked way to call them."""
