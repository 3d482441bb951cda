"""The encoding of the worker protocol, which docs/backends.md specifies."""

import dataclasses
import struct
from collections.abc import Callable, Mapping
from typing import BinaryIO, TypeVar

T = TypeVar("T")

MARK = b"\0ULPHND\0"
_WORD = struct.Struct("<q")
_REAL = struct.Struct("<d")


def encode(item: object) -> bytes:
    """A dataclass or a tuple is a record of its fields, and a frozenset of small integers is a mask."""
    if isinstance(item, int):
        return _WORD.pack(item)
    if isinstance(item, float):
        return _REAL.pack(item)
    if isinstance(item, str):
        item = item.encode(errors="backslashreplace")
    if isinstance(item, bytes):
        return _WORD.pack(len(item)) + item
    if isinstance(item, list):
        return _WORD.pack(len(item)) + b"".join(map(encode, item))
    if isinstance(item, tuple):
        return encode(b"".join(map(encode, item)))
    if isinstance(item, frozenset):
        return encode((sum(1 << member for member in item),))
    if isinstance(item, Mapping):
        return _WORD.pack(len(item)) + b"".join(encode(key) + encode(each) for key, each in item.items())
    if dataclasses.is_dataclass(item):
        # An integer may stand for a float in Python, and not on the wire.
        values = [(field.type, getattr(item, field.name)) for field in dataclasses.fields(item)]
        return encode(tuple(float(value) if kind is float else value for kind, value in values))
    raise TypeError(f"the protocol has no {type(item).__name__}")


def frame(number: int, record: object) -> bytes:
    return MARK + _WORD.pack(number) + encode(record)


class Reader:
    """The fields of one record, in order. Those that an older harness leaves out read as 0 or empty."""

    __slots__ = ("_at", "_bytes")

    def __init__(self, record: bytes) -> None:
        self._bytes = record
        self._at = 0

    def integer(self) -> int:
        self._at += 8
        return int.from_bytes(self._bytes[self._at - 8 : self._at], "little", signed=True)

    def real(self) -> float:
        return float(_REAL.unpack(self._take(8))[0])

    def integers(self) -> tuple[int, ...]:
        count = self.integer()
        return struct.unpack(f"<{count}q", self._take(8 * count))

    def data(self) -> bytes:
        return self._take(self.integer())

    def text(self) -> str:
        return self.data().decode(errors="replace")

    def record(self) -> "Reader":
        return Reader(self.data())

    def each(self, read: Callable[["Reader"], T]) -> list[T]:
        return [read(self) for _ in range(self.integer())]

    def records(self) -> list["Reader"]:
        return self.each(Reader.record)

    def mapping(self, read: Callable[["Reader"], T]) -> dict[str, T]:
        return {self.text(): read(self) for _ in range(self.integer())}

    def _take(self, size: int) -> bytes:
        self._at += size
        return self._bytes[self._at - size : self._at]


def receive(stream: BinaryIO) -> tuple[int, Reader] | None:
    """The next message's number and record, or None once the harness has hung up."""
    header = stream.read(len(MARK) + 16)
    if len(header) < len(MARK) + 16:
        return None
    if not header.startswith(MARK):
        raise ValueError("this is a worker program: give its command to `ulphound fuzz --backend`")
    number, size = struct.unpack_from("<qq", header, len(MARK))
    record = stream.read(size)
    return (number, Reader(record)) if len(record) == size else None
