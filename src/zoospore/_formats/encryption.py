"""MindSpore's encrypted files: a run of blocks, each encrypted on its own.

A block is its mode's magic number, GCM's tag, and a body. The body is an initialisation vector and the
ciphertext. It and its two parts each follow their length, in four little-endian bytes.
"""

import io
import os
import struct
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, BinaryIO

from zoospore._core import checks
from zoospore._formats.records import Damaged

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer
    from cryptography.hazmat.primitives.ciphers import BlockCipherAlgorithm

GCM = "AES-GCM"
_MAGIC = {GCM: b"\xd8\x5e\x3a\x7f", "AES-CBC": b"\xd9\x5e\x3a\x7f", "SM4-CBC": b"\xda\x5e\x3a\x7f"}
_MODES = {magic: mode for mode, magic in _MAGIC.items()}
_MAGIC_BYTES, _TAG_BYTES, _VECTOR_BYTES, _CIPHER_BITS = 4, 16, 16, 128
#: GCM uses only so much of the vector.
_NONCE_BYTES = 12
#: The lengths of the body and of the vector, the vector, and the length of the ciphertext.
_FRAME = struct.Struct(f"<II{_VECTOR_BYTES}sI")
_BODY_OVERHEAD = _FRAME.size - 4
#: MindSpore reads blocks of up to four times this.
BLOCK_BYTES = 2**24
WRONG_KEY = "the key is wrong, or the file has been altered"


class Undecipherable(Damaged):
    """A block does not decrypt."""


def mode_of(head: bytes | bytearray) -> str | None:
    """The mode of a file that starts so, if it is encrypted."""
    return _MODES.get(bytes(head[:_MAGIC_BYTES]))


def _exactly(file: BinaryIO, count: int, end: int) -> bytes:
    if file.tell() + count > end or len(data := file.read(count)) < count:
        raise Damaged("it is truncated")
    return data


@dataclass(frozen=True)
class Cipher:
    """A key, and one of MindSpore's modes."""

    key: bytes = field(repr=False)
    mode: str = GCM

    def _algorithm(self) -> "BlockCipherAlgorithm":
        from cryptography.hazmat.primitives.ciphers import algorithms

        return algorithms.SM4(self.key) if self.mode == "SM4-CBC" else algorithms.AES(self.key)

    def encrypt_block(self, plain: bytes | memoryview) -> bytes:
        from cryptography.hazmat.primitives import ciphers, padding

        vector = os.urandom(_VECTOR_BYTES)
        if self.mode == GCM:
            signing = ciphers.Cipher(self._algorithm(), ciphers.modes.GCM(vector[:_NONCE_BYTES])).encryptor()
            text, tag = signing.update(plain) + signing.finalize(), signing.tag
        else:
            chaining = ciphers.Cipher(self._algorithm(), ciphers.modes.CBC(vector)).encryptor()
            padder = padding.PKCS7(_CIPHER_BITS).padder()
            text = chaining.update(padder.update(bytes(plain)) + padder.finalize()) + chaining.finalize()
            tag = b""
        frame = _FRAME.pack(_BODY_OVERHEAD + len(text), len(vector), vector, len(text))
        return b"".join((_MAGIC[self.mode], tag, frame, text))

    def _plain(self, text: bytes, vector: bytes, tag: bytes) -> bytes:
        from cryptography.exceptions import InvalidTag
        from cryptography.hazmat.primitives import ciphers, padding

        try:
            if self.mode == GCM:
                checking = ciphers.Cipher(
                    self._algorithm(), ciphers.modes.GCM(vector[:_NONCE_BYTES], tag)
                ).decryptor()
                return checking.update(text) + checking.finalize()
            chaining = ciphers.Cipher(self._algorithm(), ciphers.modes.CBC(vector)).decryptor()
            unpadder = padding.PKCS7(_CIPHER_BITS).unpadder()
            return unpadder.update(chaining.update(text) + chaining.finalize()) + unpadder.finalize()
        except (InvalidTag, ValueError):
            raise Undecipherable(WRONG_KEY) from None

    def decrypt_blocks(self, file: BinaryIO, end: int) -> Iterator[bytes]:
        """The plaintext of each block from the file's position up to `end`."""
        while (start := file.tell()) < end:
            found = mode_of(file.read(_MAGIC_BYTES))
            if found != self.mode and start:
                raise Damaged(f"it is truncated or corrupted at byte {start}")
            if found is None:
                raise Damaged("a key is given, but it is not encrypted in any of the built-in modes")
            if found != self.mode:
                raise Damaged(f"it is encrypted with {found}, but 'dec_mode' is {self.mode}")
            tag = _exactly(file, _TAG_BYTES * (self.mode == GCM), end)
            body, vector_bytes, vector, length = _FRAME.unpack(_exactly(file, _FRAME.size, end))
            if (body, vector_bytes) != (_BODY_OVERHEAD + length, _VECTOR_BYTES):
                raise Damaged(f"it is corrupted at byte {start}")
            yield self._plain(_exactly(file, length, end), vector, tag)

    def decrypt(self, file: BinaryIO, end: int) -> bytearray:
        """The plaintext of a file's first `end` bytes."""
        plain = bytearray()
        file.seek(0)
        for block in self.decrypt_blocks(file, end):
            plain += block
        return plain

    def writer(self, file: BinaryIO) -> BinaryIO:
        """A stream that encrypts into `file`. Its last block is written when it is closed."""
        return io.BufferedWriter(_Encrypting(file, self), BLOCK_BYTES)

    def blamed(self, cause: Damaged) -> Damaged:
        """What to say of plaintext that makes no sense. Only GCM has shown by then that the key is right."""
        return cause if self.mode == GCM else Undecipherable(WRONG_KEY)


class _Encrypting(io.RawIOBase):
    def __init__(self, file: BinaryIO, cipher: Cipher) -> None:
        self._file, self._cipher = file, cipher

    def writable(self) -> bool:
        return True

    def write(self, data: "ReadableBuffer", /) -> int:
        plain = memoryview(data).cast("B")[:BLOCK_BYTES]
        self._file.write(self._cipher.encrypt_block(plain))
        return len(plain)


def checked_key(operator: str, argument: str, key: object) -> bytes:
    """No message shows the key."""
    if not isinstance(key, bytes):
        raise TypeError(f"For '{operator}', '{argument}' must be bytes, but got {type(key).__name__}.")
    return key


def cipher_for(operator: str, prefix: str, key: object, mode: object) -> Cipher | None:
    """What the arguments `enc_key` and `enc_mode`, or `dec_key` and `dec_mode`, ask for."""
    if not isinstance(mode, str):
        raise TypeError(f"For '{operator}', '{prefix}_mode' must be a str, but got {type(mode).__name__}.")
    if key is None:
        return None
    secret = checked_key(operator, f"{prefix}_key", key)
    checks.one_of(operator, f"{prefix}_mode", mode, _MAGIC)
    lengths = (16,) if mode == "SM4-CBC" else (16, 24, 32)
    checks.one_of(operator, f"the length of {prefix}_key for {mode}", len(secret), lengths)
    return Cipher(secret, mode)
