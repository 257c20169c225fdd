"""Where datasets and decoded copies of them live."""

import os
from pathlib import Path


def cache_folder() -> Path:
    """A writable folder for what can be rebuilt: `$CLR_CACHE`, or the user's cache."""
    if chosen := os.environ.get("CLR_CACHE"):
        return Path(chosen).expanduser()
    from platformdirs import user_cache_path

    return user_cache_path("clr_utils")


def data_folder() -> Path:
    """The folder of datasets: `$CLR_DATA`, which may be read-only, or the cache."""
    return Path(os.environ.get("CLR_DATA") or cache_folder()).expanduser()
