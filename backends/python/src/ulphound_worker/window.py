"""The attributes of a convolution or a pool, with nothing left to defaults."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from .graph import Node


@dataclass(frozen=True)
class Window:
    kernel: list[int]
    strides: list[int]
    dilations: list[int]
    begins: list[int]
    ends: list[int]

    @classmethod
    def of(cls, node: Node, extents: Sequence[int], kernel: Sequence[int] = ()) -> "Window":
        """As it slides over `extents`. `kernel` is the weights' spatial shape, where there are weights."""
        stated: dict[str, Any] = node.attributes
        rank = len(extents)
        size = list(kernel or stated["kernel_shape"])
        strides = list(stated.get("strides") or [1] * rank)
        dilations = list(stated.get("dilations") or [1] * rank)
        pads = list(stated.get("pads") or [0] * 2 * rank)
        if (auto_pad := stated.get("auto_pad", "")).startswith("SAME"):
            for axis, extent in enumerate(extents):
                span = (size[axis] - 1) * dilations[axis] + 1
                total = max((extent - 1) // strides[axis] * strides[axis] + span - extent, 0)
                pads[axis] = total // 2 if auto_pad == "SAME_UPPER" else total - total // 2
                pads[rank + axis] = total - pads[axis]
        return cls(size, strides, dilations, pads[:rank], pads[rank:])

    @property
    def is_even(self) -> bool:
        return self.begins == self.ends

    @property
    def is_dilated(self) -> bool:
        return any(dilation > 1 for dilation in self.dilations)
