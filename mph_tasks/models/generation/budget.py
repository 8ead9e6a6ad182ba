"""Counts what a command spends at an endpoint, and enforces --max-cost."""

import math
import threading
from collections.abc import Callable, Sequence

from mph_tasks.core.pricing import Prices, format_cost
from mph_tasks.core.prompt import ChatMessage
from mph_tasks.core.reply import Reply
from mph_tasks.errors import MphError

# Upper bounds on the tokens that a chat template adds, with any default system prompt.
MAX_TOKENS_PER_MESSAGE = 16
MAX_TOKENS_PER_REQUEST = 256


class BudgetExceededError(MphError):
    pass


def bound_input_tokens(messages: Sequence[ChatMessage]) -> int:
    """Return an upper bound on a request's input tokens. No token is shorter than a byte."""
    byte_count = sum(len((message["content"] + message.get("name", "")).encode()) for message in messages)
    return byte_count + MAX_TOKENS_PER_MESSAGE * len(messages) + MAX_TOKENS_PER_REQUEST


class Budget:
    """Each request reserves its highest possible cost first, so concurrent ones cannot exceed `max_cost`."""

    def __init__(self, prices: Prices, max_cost: float | None = None) -> None:
        self.spent = 0.0
        self.is_exact = True  # False if a request had no token counts, and was charged its upper bound
        self._prices = prices
        self._max_cost = math.inf if max_cost is None else max_cost
        self._max_tokens_out = 0  # in any reply that exceeded its limit, as some servers' reasoning does
        self._reservations: list[float] = []
        self._condition = threading.Condition()

    def charge_request(
        self,
        send: Callable[[], Reply],
        max_tokens_in: int,
        max_tokens_out: int,
        may_be_billed: Callable[[Exception], bool],
    ) -> Reply:
        """Call `send` once the budget covers its upper bound, and add the request's cost to `spent`."""
        reservation = self._prices.compute_cost(max_tokens_in, max(max_tokens_out, self._max_tokens_out))
        self._reserve_cost(reservation)
        cost = 0.0
        try:
            reply = send()
            if reply.tokens_in is None or reply.tokens_out is None:
                self.is_exact = False
                cost = reservation
            else:
                cost = self._prices.compute_cost(reply.tokens_in, reply.tokens_out)
                if reply.tokens_out > max_tokens_out:
                    self._max_tokens_out = max(self._max_tokens_out, reply.tokens_out)
            return reply
        except Exception as error:
            if may_be_billed(error):
                self.is_exact = False
                cost = reservation
            raise
        finally:
            with self._condition:
                self.spent += cost
                self._reservations.remove(reservation)
                self._condition.notify_all()

    def _reserve_cost(self, amount: float) -> None:
        with self._condition:
            while self.spent + sum(self._reservations) + amount > self._max_cost:
                if not self._reservations:
                    raise BudgetExceededError(
                        f"Stopped at --max-cost {self._max_cost:g}: {format_cost(self.spent)} is spent, and "
                        f"the next request could cost {format_cost(amount)}."
                        + (" Raise --max-cost above that." if amount > self._max_cost else "")
                    )
                self._condition.wait()
            self._reservations.append(amount)
