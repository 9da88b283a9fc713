"""Keeping freed arrays for the next block or step, where glibc would hand them back each time."""

import ctypes
import platform

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3  # from glibc's malloc.h
_LARGEST_KEPT = 2**25  # glibc's own limit


def keep_freed_memory(mebibytes: int) -> None:
    """It holds for the whole process, so the API leaves it to its caller."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).mallopt(_M_TRIM_THRESHOLD, mebibytes << 20)
        ctypes.CDLL(None).mallopt(_M_MMAP_THRESHOLD, _LARGEST_KEPT)
