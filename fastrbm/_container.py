"""The bytes of a model file: a JSON header, raw arrays and a checksum. See docs/file-format.md."""

import glob
import hashlib
import json
import math
import os
import secrets
import struct
from pathlib import Path
from typing import Any

import numpy as np

from fastrbm._resources import require_memory
from fastrbm._typing import Array

MAGIC = b"\x89FASTRBM"
FORMAT = 1
PREFIX = struct.Struct("<8sIIQ")  # magic, format, header bytes, array bytes
DIGEST_BYTES = 32
MOST_HEADER_BYTES = 2**26
DTYPES = {"|b1", "|i1", "|u1"} | {f"<{kind}{size}" for kind in "iuf" for size in (2, 4, 8)}


class ModelFileError(ValueError):
    """The file is not a whole model file that this release can read."""


def remove_partial_files(path: Path) -> None:
    """Those that a killed writer left. Only safe if nothing else is writing to `path`."""
    path = path.resolve()
    for partial in path.parent.glob(f".{glob.escape(path.name)}.{'[0-9a-f]' * 8}.partial"):
        partial.unlink()


def write_container(path: Path, header: dict[str, Any], arrays: list[Array]) -> None:
    """Replaces `path` in one step, so that it always holds either the old file or the new."""
    arrays = [np.asarray(array, array.dtype.newbyteorder("<"), order="C") for array in arrays]
    listing = [{"dtype": array.dtype.str, "shape": array.shape} for array in arrays]
    text = json.dumps(header | {"arrays": listing}, allow_nan=False).encode()
    if len(text) > MOST_HEADER_BYTES:
        raise ValueError(f"The model's names and history exceed {MOST_HEADER_BYTES:,} bytes.")
    prefix = PREFIX.pack(MAGIC, FORMAT, len(text), sum(array.nbytes for array in arrays))
    path = path.resolve()
    partial = path.with_name(f".{path.name}.{secrets.token_hex(4)}.partial")
    digest = hashlib.sha256()
    try:
        with partial.open("xb") as file:
            if path.exists():
                partial.chmod(path.stat().st_mode)
            parts: list[Any] = [prefix, text, *(array.reshape(-1) for array in arrays)]
            for part in parts:
                file.write(part)
                digest.update(part)
            file.write(digest.digest())
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def read_container(path: Path) -> tuple[dict[str, Any], list[Array]]:
    with path.open("rb") as file:
        prefix = file.read(PREFIX.size)
        if not prefix or not MAGIC.startswith(prefix[: len(MAGIC)]):
            raise ModelFileError(f"{path} is not a fastrbm model file.")
        if len(prefix) < PREFIX.size:
            raise ModelFileError(f"{path} is truncated.")
        _, version, n_header, n_data = PREFIX.unpack(prefix)
        if version > FORMAT:
            raise ModelFileError(
                f"{path} has format {version}, newer than the {FORMAT} that this release reads. "
                "Upgrade fastrbm."
            )
        size, expected = (
            os.fstat(file.fileno()).st_size,
            len(prefix) + n_header + n_data + DIGEST_BYTES,
        )
        if size != expected:
            state = "truncated" if size < expected else "oversized"
            raise ModelFileError(f"{path} is {state}: it has {size:,} bytes, not {expected:,}.")
        if version < 1 or n_header > MOST_HEADER_BYTES:
            raise ModelFileError(f"{path} is damaged: its prefix is impossible.")
        require_memory(2 * n_data, f"Loading {path}")

        text = file.read(n_header)
        header = json.loads(text)
        layouts = [(entry["dtype"], entry["shape"]) for entry in header["arrays"]]
        if not all(dtype in DTYPES and min(shape, default=0) >= 0 for dtype, shape in layouts) or (
            sum(np.dtype(dtype).itemsize * math.prod(shape) for dtype, shape in layouts) != n_data
        ):
            raise ModelFileError(f"{path} is damaged: its arrays do not match its size.")
        # Check first, in small pieces, so that a damaged file takes no large memory.
        digest = hashlib.sha256(prefix + text)
        for first in range(0, n_data, 2**20):
            digest.update(file.read(min(2**20, n_data - first)))
        if digest.digest() != file.read():
            raise ModelFileError(f"{path} has been altered: its checksum does not match.")
        file.seek(len(prefix) + n_header)
        return header, [
            np.fromfile(file, dtype, math.prod(shape)).reshape(shape) for dtype, shape in layouts
        ]
