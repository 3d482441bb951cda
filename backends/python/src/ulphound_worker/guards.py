"""Guard regions around the tensors of a Python kernel, those that it allocates too.

A buffer lies between two inaccessible regions, and touches one of them as closely as its alignment allows. The rest of
its pages hold poison, which reads as NaN. So a stray access either faults, or shows in a result or in `Guards.damage`.
"""

import contextlib
import ctypes
import enum
import functools
import mmap
import os
import signal
import sys
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from .dtypes import Array

INACCESSIBLE_BYTES = 1 << 20
RED_ZONE_BYTES = 4096
"""On each side of a buffer on a device, where no page can be protected."""

MOST_ALLOCATIONS = 256
"""Of one call. Later ones are not guarded."""

# Each is NaN in every float of 16 bits or more. They differ, so that a stray copy from an input to an output shows.
INPUT_POISON, OUTPUT_POISON = 0xFFFF, 0x7FFD

_libc = ctypes.CDLL(None, use_errno=True)
_libc.mprotect.argtypes = ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int


WRITE = 2
"""The protocol's number for the access that leaves damage."""


class Place(enum.IntEnum):
    before_start = 1
    past_end = 2
    input = 3


class Damage(NamedTuple):
    buffer: str
    place: Place
    message: str


class Buffer:
    """`size` bytes of poison. On a device, they are the middle of a PyTorch tensor of bytes."""

    def __init__(self, name: str, size: int, poison: int, alignment: int, at_front: bool, device: Any = None) -> None:
        self.name, self.size, self._device = name, size, device
        if device is None:
            self._pages = _between_guards(-(-max(size, 1) // mmap.PAGESIZE) * mmap.PAGESIZE)
            self._start = 0 if at_front else (self._pages.size - size) // alignment * alignment
        else:
            self._pages, self._start = np.ndarray(size + size % 2 + 2 * RED_ZONE_BYTES, np.uint8), RED_ZONE_BYTES
        self._pages.view(np.uint16).fill(poison)
        self._poison = np.array([poison], np.uint16).view(np.uint8)
        self._sealed: Array | None = None
        self._on_device: Any = None

    @property
    def array(self) -> Array:
        return self._pages[self._start : self._start + self.size]

    def tensor(self, dtype: Any, shape: Any, strides: Any, offset: int = 0) -> Any:
        """A PyTorch tensor in these bytes. It is no view, so autograd treats it as any new tensor."""
        import torch

        if self._device is None:
            storage = torch.from_numpy(self.array).untyped_storage()
        else:
            self._on_device = torch.from_numpy(self._pages).to(self._device)
            storage, offset = self._on_device.untyped_storage(), offset + self._start // dtype.itemsize
        return torch.empty(0, dtype=dtype, device=storage.device).set_(storage, offset, shape, strides)

    def seal(self) -> None:
        """Its present bytes must stay as they are."""
        self._sealed = self.array.copy()

    def distance_to(self, address: int) -> int | None:
        """As `damage` counts it, if the address is in one of its inaccessible regions."""
        first = self._pages.ctypes.data
        if not -INACCESSIBLE_BYTES <= address - first < self._pages.size + INACCESSIBLE_BYTES:
            return None
        offset: int = address - first - self._start
        return offset if offset < 0 else offset - self.size

    def damage(self) -> Damage | None:
        pages = self._pages if self._on_device is None else self._on_device.cpu().numpy()
        end = self._start + self.size
        after = np.flatnonzero(pages[end:] != np.resize(np.roll(self._poison, end), pages.size - end))
        if after.size:
            return Damage(self.name, Place.past_end, f"write at byte {after[0] + 1} past the end of {self.name}")
        before = np.flatnonzero(pages[: self._start].view(np.uint16) != self._poison.view(np.uint16))
        if before.size:
            distance = self._start - 2 * before[-1] - 1
            return Damage(self.name, Place.before_start, f"write at byte {distance} before the start of {self.name}")
        is_changed = self._sealed is not None and not np.array_equal(pages[self._start : end], self._sealed)
        return Damage(self.name, Place.input, f"the input {self.name} was changed") if is_changed else None


def _between_guards(size: int) -> Array:
    region = np.frombuffer(mmap.mmap(-1, size + 2 * INACCESSIBLE_BYTES, mmap.MAP_PRIVATE), np.uint8)
    for start in (0, INACCESSIBLE_BYTES + size):
        if _libc.mprotect(region.ctypes.data + start, INACCESSIBLE_BYTES, 0) != 0:
            raise OSError(ctypes.get_errno(), "cannot protect a guard page")
    return region[INACCESSIBLE_BYTES : INACCESSIBLE_BYTES + size]


class Guards:
    """The buffers of one call of a kernel."""

    latest: "Guards | None" = None

    def __init__(self, at_front: bool) -> None:
        self._at_front = at_front
        self._buffers: list[Buffer] = []
        self._allocations = 0
        Guards.latest = self

    def buffer(self, name: str, size: int, is_torch: bool, device: Any = None, poison: int = INPUT_POISON) -> Buffer:
        """It is aligned as that library's own are, since a kernel may rely on that."""
        on_device = None if device is None or device.type == "cpu" else device
        self._buffers.append(Buffer(name, size, poison, 64 if is_torch else 16, self._at_front, on_device))
        return self._buffers[-1]

    def damage(self) -> Damage | None:
        """Of the first damaged buffer."""
        return next(filter(None, (each.damage() for each in self._buffers)), None)

    def overrun_at(self, address: int) -> tuple[int, str] | None:
        distances = ((each.distance_to(address), each.name) for each in self._buffers)
        return next(((distance, name) for distance, name in distances if distance is not None), None)

    def _allocation(self, size: int, is_torch: bool, device: Any = None) -> Buffer | None:
        if size == 0 or self._allocations == MOST_ALLOCATIONS:
            return None
        self._allocations += 1
        return self.buffer(f"the kernel's tensor {self._allocations}", size, is_torch, device, OUTPUT_POISON)

    @contextlib.contextmanager
    def over_numpy(self) -> Iterator[None]:
        """Guards what `np.empty`, `np.zeros` and their like give. Numba would not know their stand-ins."""
        names = [f"{stem}{like}" for stem in ("empty", "zeros", "ones", "full") for like in ("", "_like")]
        originals = {} if "numba" in sys.modules else {name: getattr(np, name) for name in names}
        vars(np).update({name: functools.partial(self._array_from, each) for name, each in originals.items()})
        try:
            yield
        finally:
            vars(np).update(originals)

    def _array_from(self, make: Callable[..., Array], *args: Any, **kwargs: Any) -> Array:
        made = make(*args, **kwargs)
        buffer = self._allocation(made.nbytes, False) if type(made) is np.ndarray and not made.dtype.hasobject else None
        if buffer is None:
            return made
        guarded: Array = np.ndarray(made.shape, made.dtype, buffer.array.data, 0, made.strides)
        if not make.__name__.startswith("empty"):
            guarded[...] = made
        return guarded

    def over_torch(self) -> contextlib.AbstractContextManager[Any]:
        """Guards what `torch.empty`, `torch.zeros` and their like give, to Python or to an extension."""
        mode: contextlib.AbstractContextManager[Any] = _torch_mode()(self._tensor_like)
        return mode

    def _tensor_like(self, made: Any, keeps_values: bool) -> Any:
        buffer = self._allocation(made.untyped_storage().nbytes(), True, made.device)
        if buffer is None:
            return made
        guarded = buffer.tensor(made.dtype, made.shape, made.stride())
        return guarded.copy_(made) if keeps_values else guarded


@functools.cache
def _torch_mode() -> Any:
    import torch
    from torch.utils._python_dispatch import TorchDispatchMode

    stems = ("empty", "empty_strided", "zeros", "ones", "full")
    factories = {
        "aten::clone",
        *(f"aten::{form.format(stem)}" for stem in stems for form in ("{}", "{}_like", "new_{}")),
    }

    class Allocations(TorchDispatchMode):  # type: ignore[misc]
        supports_higher_order_operators = True

        def __init__(self, guarded: Callable[[Any, bool], Any]) -> None:
            super().__init__()
            self._guarded = guarded

        @classmethod
        def ignore_compile_internals(cls) -> bool:
            """Otherwise torch.compile would fall back to eager mode."""
            return True

        @classmethod
        def _should_skip_dynamo(cls) -> bool:
            """Otherwise each worker would spend a second importing it."""
            return False

        def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
            made = func(*args, **(kwargs or {}))
            name = func._schema.name if isinstance(func, torch._ops.OpOverload) else ""
            if name not in factories or "out" in (kwargs or {}) or type(made) is not torch.Tensor:
                return made
            is_plain = made.layout is torch.strided and not (made.is_meta or made.is_quantized)
            return self._guarded(made, "empty" not in name) if is_plain else made

    return Allocations


class _Action(ctypes.Structure):
    """Linux's `struct sigaction`, as the C library has it."""

    _fields_ = (
        ("handler", ctypes.c_void_p),
        ("mask", ctypes.c_ulong * 16),
        ("flags", ctypes.c_int),
        ("restorer", ctypes.c_void_p),
    )


_SA_SIGINFO = 4
_previous_action = _Action()


@ctypes.CFUNCTYPE(None, ctypes.c_int, ctypes.POINTER(ctypes.c_size_t), ctypes.c_void_p)  # type: ignore[untyped-decorator]
def _on_fault(number: int, info: Any, _context: Any) -> None:
    """On its return the access faults again, and meets the handler that was there before."""
    _libc.sigaction(number, ctypes.byref(_previous_action), None)
    address = info[2]  # si_addr
    if Guards.latest is not None and (overrun := Guards.latest.overrun_at(address)):
        os.write(2, f"\nulphound: overrun: access {overrun[0]} {overrun[1]}\n".encode())


def name_overruns() -> None:
    """From now on, a fault in a guard page tells the harness which buffer was overrun."""
    action = _Action(ctypes.cast(_on_fault, ctypes.c_void_p), flags=_SA_SIGINFO)
    _libc.sigaction(signal.SIGSEGV, ctypes.byref(action), ctypes.byref(_previous_action))
