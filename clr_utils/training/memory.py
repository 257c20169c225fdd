"""Stopping the C allocator from returning a step's tensors to the system after every step."""

import ctypes
import platform

_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4


def keep_freed_memory() -> None:
    """Have glibc reuse large blocks, which spares CPU training a page fault for each 4 kB.

    This lasts for the whole process, so the command calls it and the Python interface does not.
    """
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_MAX, 0)
        libc.mallopt(_M_TRIM_THRESHOLD, 2**30)
