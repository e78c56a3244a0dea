"""Encrypted MindRecord files, and the process's settings for them.

A file and its index are each a run of AES-GCM blocks, every one after its length in four big-endian bytes, or
whatever the user's function wrote. Then come four zero bytes, seven that name the mode, and "ENCRYPT".
"""

import io
import os
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO

from zoospore._formats.encryption import BLOCK_BYTES, GCM, Cipher
from zoospore._formats.records import Damaged
from zoospore._formats.scratch import Opened, Scratch, Storage

#: Takes the file to read, its size, the file to write and the key.
Custom = Callable[[BinaryIO, int, BinaryIO, str], object]

_LENGTH_BYTES, _FLAG = 4, b"ENCRYPT"
_BUILT_IN, _CUSTOM = (bytes(_LENGTH_BYTES) + mode + _FLAG for mode in (GCM.encode(), b"UDF-ENC"))
_KEY_LENGTHS = (16, 24, 32)


@dataclass
class _Settings:
    key: str | None = field(default=None, repr=False)
    encrypting: str | Custom = GCM
    decrypting: str | Custom | None = None


_settings = _Settings()


def set_enc_key(enc_key: str | None) -> None:
    """Encrypts and decrypts all MindRecord files with a key of 16, 24 or 32 bytes; none for None."""
    if enc_key is not None and not isinstance(enc_key, str):
        raise ValueError(f"For 'set_enc_key', 'enc_key' must be a str, but got {type(enc_key).__name__}.")
    if enc_key is not None and (length := len(enc_key.encode())) not in _KEY_LENGTHS:
        raise ValueError(f"For 'set_enc_key', 'enc_key' must take 16, 24 or 32 bytes, but takes {length}.")
    _settings.key = enc_key


def _checked_mode(argument: str, mode: str | Custom) -> str | Custom:
    if not callable(mode) and mode != GCM:
        raise ValueError(f"For 'set_{argument}', expected {GCM!r} or a function, but got {mode!r}.")
    return mode


def set_enc_mode(enc_mode: str | Custom = GCM) -> None:
    """Chooses "AES-GCM", or a function of the plain file, its size, the file to write and the key."""
    _settings.encrypting = _checked_mode("enc_mode", enc_mode)


def set_dec_mode(dec_mode: str | Custom | None = GCM) -> None:
    """Chooses "AES-GCM", or a function of the encrypted file, its size, the file to write and the key.

    None follows `set_enc_mode`, which then must not have been given a function.
    """
    _settings.decrypting = None if dec_mode is None else _checked_mode("dec_mode", dec_mode)


def has_key() -> bool:
    return _settings.key is not None


def _trailer(file: BinaryIO) -> bytes:
    file.seek(max(file.seek(0, os.SEEK_END) - len(_BUILT_IN), 0))
    return file.read()


def is_encrypted(path: Path) -> bool:
    with path.open("rb") as file:
        return _trailer(file) in (_BUILT_IN, _CUSTOM)


def store(plain: Storage, file: BinaryIO) -> None:
    """Writes `plain`, encrypted if a key is set."""
    key, mode = _settings.key, _settings.encrypting
    if key is not None and callable(mode):
        mode(io.BufferedReader(Opened(plain)), plain.size, file, key)
    else:
        for start in range(0, plain.size, BLOCK_BYTES):
            block = plain.read_at(start, BLOCK_BYTES)
            if key is not None:
                block = Cipher(key.encode()).encrypt_block(block)
                file.write(len(block).to_bytes(_LENGTH_BYTES, "big"))
            file.write(block)
    if key is not None:
        file.write(_CUSTOM if callable(mode) else _BUILT_IN)


def _decrypt_blocks(file: BinaryIO, end: int, cipher: Cipher, plain: Scratch) -> None:
    while file.tell() < end:
        length = int.from_bytes(file.read(_LENGTH_BYTES), "big")
        if not length or file.tell() + length > end:
            raise Damaged("it is truncated or corrupted")
        for block in cipher.decrypt_blocks(file, file.tell() + length):
            plain.write_at(plain.size, block)


def decrypted(path: Path) -> Scratch:
    """The file's plaintext under the present settings."""
    key, mode, plain = _settings.key, _settings.decrypting, Scratch()
    with path.open("rb") as file:
        trailer, size = _trailer(file), file.tell()
        if trailer not in (_BUILT_IN, _CUSTOM):
            raise Damaged("a key is set, but it is not encrypted, or is truncated. See set_enc_key(None)")
        if key is None:
            raise Damaged("it is encrypted. Give its key to mindrecord.set_enc_key")
        if trailer == _CUSTOM and not callable(mode):
            raise Damaged("a function of the user's encrypted it. Give the inverse to set_dec_mode")
        if trailer == _BUILT_IN and callable(mode or _settings.encrypting):
            raise Damaged(f"it is encrypted with {GCM}, not by a function. Call set_dec_mode({GCM!r})")
        file.seek(0)
        if callable(mode):
            with io.BufferedRandom(Opened(plain)) as target:
                mode(file, size - len(_FLAG), target, key)
        else:
            _decrypt_blocks(file, size - len(trailer), Cipher(key.encode()), plain)
    return plain
