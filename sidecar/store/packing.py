"""Stored values are MessagePack maps, by field name, so a new field with a default needs no migration."""

import msgspec


def _plain(value: object) -> float:
    """NumPy's float64 passes for a float everywhere but in msgspec."""
    if isinstance(value, float):
        return float(value)
    raise NotImplementedError(f"a {type(value).__name__} cannot be stored")


pack = msgspec.msgpack.Encoder(enc_hook=_plain).encode
