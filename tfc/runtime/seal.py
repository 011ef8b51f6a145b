"""The trailer of an artefact. IREE ignores it, and tfc checks it before any native code is loaded.

module | manifest (JSON) | length of the manifest (8 bytes) | SHA-256 of all that | magic
"""

from __future__ import annotations

import hashlib
import json
from typing import NamedTuple

from tfc.ir.errors import ArtifactError
from tfc.runtime.device import Requirements

# Format 2 adds functions that change their arguments, whose further results a reader of format 1 would misread.
FORMAT_VERSION = 2
_MAGIC = b"\0tfc artefact\0"
_DIGEST, _LENGTH = 32, 8


class Manifest(NamedTuple):
    format: int
    requirements: Requirements


def seal(module: bytes, requirements: Requirements) -> bytes:
    text = json.dumps({"format": FORMAT_VERSION, **requirements._asdict()}).encode()
    body = module + text + len(text).to_bytes(_LENGTH, "little")
    return body + hashlib.sha256(body).digest() + _MAGIC


def unseal(artifact: bytes) -> tuple[bytes, Manifest]:
    hint = "Copy it again, or make it again with `tfc compile`."
    if not artifact.endswith(_MAGIC):
        raise ArtifactError("it is cut short, or was not written by tfc", hint)
    sealed = artifact.removesuffix(_MAGIC)
    body, digest = sealed[:-_DIGEST], sealed[-_DIGEST:]
    if hashlib.sha256(body).digest() != digest:
        raise ArtifactError("it is corrupted: its checksum does not match", hint)
    start = len(body) - _LENGTH - int.from_bytes(body[-_LENGTH:], "little")
    manifest = json.loads(body[start:-_LENGTH])
    if manifest["format"] > FORMAT_VERSION:
        message = f"it has format {manifest['format']}, and this tfc reads formats up to {FORMAT_VERSION}"
        raise ArtifactError(message, "Upgrade tfc, or compile the model again.")
    return body[:start], Manifest(manifest["format"], Requirements(*(manifest[name] for name in Requirements._fields)))
