"""Zarr group documents whose attributes carry their own checksum."""

import json
from typing import Any

from vladdask.store.layout import digest


def seal(attributes: dict[str, Any]) -> bytes:
    plain = json.loads(json.dumps(attributes))
    sealed = {**plain, "checksum": digest(plain)}
    return json.dumps({"zarr_format": 3, "node_type": "group", "attributes": sealed}).encode()


def unseal(data: bytes | None) -> dict[str, Any] | None:
    """The attributes of a sealed document, or None if it is missing or damaged."""
    try:
        attributes: dict[str, Any] = json.loads(data or b"")["attributes"]
        return attributes if attributes.pop("checksum") == digest(attributes) else None
    except (ValueError, LookupError, TypeError, AttributeError):
        return None
