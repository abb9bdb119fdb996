"""Compression of search state. An island's archive is a megabyte, and mostly zeros."""

import zstandard


def compress_bytes(data: bytes) -> bytes:
    """Compress `data` at the fastest level, with a checksum."""
    return zstandard.ZstdCompressor(level=1, write_checksum=True).compress(data)


def decompress_bytes(data: bytes) -> bytes:
    """Invert `compress_bytes`. Raise ValueError if `data` is damaged."""
    try:
        return zstandard.decompress(data)
    except zstandard.ZstdError as error:
        raise ValueError(str(error)) from error
