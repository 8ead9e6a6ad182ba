"""Token prices."""

from typing import NamedTuple


class Prices(NamedTuple):
    """The price of a million tokens, in any currency."""

    input: float
    output: float

    def compute_cost(self, tokens_in: float, tokens_out: float) -> float:
        return (self.input * tokens_in + self.output * tokens_out) / 1e6


def format_cost(cost: float) -> str:
    """Return two decimals, or three significant digits for a cost below 1."""
    return f"{cost:,.2f}" if cost >= 1 else f"{cost:.3g}"
