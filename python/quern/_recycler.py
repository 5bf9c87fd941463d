"""Memory for an output, which is used again once the caller has dropped every view of it.

A decoder's cache is a little larger at each token, so malloc maps new pages for it each time.
Touching those for the first time takes longer than computing the token.
"""

import math
import weakref
from collections import deque

import numpy as np

_SMALLEST = 64 * 1024  # For less, malloc keeps memory of its own, and is quicker than this.
_LEADING_BITS = 4  # Of a block's size, so that at most an eighth of it is spare.
_KEPT = 2  # A caller who feeds an output back holds one block while the other is written.


class Recycler:
    def __init__(self) -> None:
        self._blocks: deque[tuple[np.ndarray, weakref.ref[np.ndarray]]] = deque(maxlen=_KEPT)

    def empty(self, shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
        count = math.prod(shape)
        size = count * dtype.itemsize
        if size < _SMALLEST:
            self._blocks.clear()
            return np.empty(shape, dtype)
        step = 1 << (size.bit_length() - _LEADING_BITS)
        block = self._take(size + -size % step)
        # Across a memoryview, NumPy makes this array the base of all views, and not the block.
        lent = np.frombuffer(block.data, dtype, count)
        self._blocks.append((block, weakref.ref(lent)))
        return lent.reshape(shape)

    def _take(self, size: int) -> np.ndarray:
        """Free blocks of other sizes are let go first, so that they add nothing to the peak."""
        free = [block for block, lent in self._blocks if lent() is None and block.size == size]
        self._blocks = deque(((b, lent) for b, lent in self._blocks if lent() is not None), _KEPT)
        return free[0] if free else np.empty(size, np.uint8)
