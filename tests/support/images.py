"""Damage to an image that its checksums do not show."""

import zlib
from dataclasses import replace

import numpy as np

from packager.image import schema
from packager.image.reader import head_checksum, header_offset


def edited(image, vector, field, value, pick=lambda records: 0):
    """A copy with one field changed and its checksums made right."""
    data = bytearray(image.data)
    header = np.frombuffer(data, schema.HEADER, 1, header_offset(data))
    if vector == "header":
        records = header
    else:
        stored = image.records[vector]
        records = np.frombuffer(data, stored.dtype, len(stored), data.index(stored.tobytes()))
    records[field][pick(records)] = value
    header["constants_checksum"] = zlib.crc32(data[image.head_bytes :])
    header["head_checksum"] = head_checksum(data, image.head_bytes)
    return replace(image, data=bytes(data))
