"""A seeded random number generator whose output is the same in every Python version.

Python guarantees only the Mersenne Twister's raw stream. It may change how `random.sample`, `shuffle` and the
other methods consume that stream, which would change every generated item. The methods here are frozen, and
return what those of Python 3.11 to 3.15 do.
"""

import math
import random
from collections.abc import MutableSequence, Sequence


class StableRandom:
    def __init__(self, seed: int | str) -> None:
        self._stream = random.Random(seed)

    def random(self) -> float:
        return self._stream.random()

    def uniform(self, low: float, high: float) -> float:
        return low + (high - low) * self.random()

    def randrange(self, stop: int) -> int:
        """Return an integer in [0, `stop`), by rejection sampling."""
        if stop < 1:
            raise ValueError(f"stop must be at least 1, not {stop}.")
        while (value := self._stream.getrandbits(stop.bit_length())) >= stop:
            pass
        return value

    def randint(self, low: int, high: int) -> int:
        """Return an integer in [`low`, `high`]."""
        return low + self.randrange(high - low + 1)

    def choice[T](self, population: Sequence[T]) -> T:
        return population[self.randrange(len(population))]

    def choices[T](self, population: Sequence[T], k: int) -> list[T]:
        """Return `k` elements, drawn with replacement."""
        return [population[int(self.random() * len(population))] for _ in range(k)]

    def shuffle[T](self, values: MutableSequence[T]) -> None:
        for index in range(len(values) - 1, 0, -1):
            other_index = self.randrange(index + 1)
            values[index], values[other_index] = values[other_index], values[index]

    def sample[T](self, population: Sequence[T], k: int) -> list[T]:
        """Return `k` elements, drawn without replacement."""
        size = len(population)
        if not 0 <= k <= size:
            raise ValueError(f"k={k} is out of range for a population of {size}.")
        # The two algorithms consume the stream differently, so this threshold determines the output.
        if size > 21 + (4 ** math.ceil(math.log(3 * k, 4)) if k > 5 else 0):
            indices: dict[int, None] = {}
            while len(indices) < k:
                indices.setdefault(self.randrange(size))
            return [population[index] for index in indices]
        remaining = list(population)
        drawn = []
        for _ in range(k):
            index = self.randrange(len(remaining))
            remaining[index], remaining[-1] = remaining[-1], remaining[index]
            drawn.append(remaining.pop())
        return drawn
