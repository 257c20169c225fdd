"""Image tables in Hugging Face's Parquet layout."""

import io
import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
from PIL import Image


def read_columns(files: Sequence[Path], image: str, *others: str) -> dict[str, np.ndarray]:
    """The named columns of `files`, with the `image` column decoded to RGB."""
    table = pq.read_table(list(files), columns=[image, *others])
    pictures = (Image.open(io.BytesIO(cell["bytes"])) for cell in table[image].to_pylist())
    images = np.stack([np.asarray(picture.convert("RGB")) for picture in pictures])
    return {image: images} | {name: table[name].to_numpy() for name in others}


def class_names(file: Path, column: str) -> list[str]:
    """The names that a label column's numbers stand for."""
    metadata = pq.read_schema(file).metadata or {}
    return list(json.loads(metadata[b"huggingface"])["info"]["features"][column]["names"])
