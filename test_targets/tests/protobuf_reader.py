"""Reads protobuf messages without a schema, as lists of values by field number."""

import io
from collections import defaultdict


def read_varint(stream):
    value = shift = 0
    while (byte := stream.read(1)[0]) & 0x80:
        value, shift = value | (byte & 0x7F) << shift, shift + 7
    return value | byte << shift


def varints(data):
    stream = io.BytesIO(data)
    while stream.tell() < len(data):
        yield read_varint(stream)


def protobuf(data):
    fields, stream = defaultdict(list), io.BytesIO(data)
    while stream.tell() < len(data):
        number, kind = divmod(read_varint(stream), 8)
        assert kind in (0, 2)
        value = read_varint(stream)
        fields[number].append(stream.read(value) if kind == 2 else value)
    return fields
