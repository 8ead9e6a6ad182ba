"""Times `mph_tasks.addressed` for each new message: on the whole chat, on a sliding window, and uncached.

python scripts/benchmark_addressed.py MODEL irc/dev/LOG.raw.txt [--messages 100] [--anew 10] [--window 30]
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import numpy as np
import typer
from rates import time_call

import mph_tasks
from mph_tasks.ingest.export import read_export
from mph_tasks.ingest.readers.sources import ReaderOptions
from mph_tasks.live import probability

MEMBER = "helper"


def format_durations(seconds: Sequence[float]) -> str:
    milliseconds = 1000 * np.array(seconds)
    return (
        f"{len(milliseconds)} calls, median {np.median(milliseconds):.0f} ms, "
        f"mean {milliseconds.mean():.0f}, max {milliseconds.max():.0f}"
    )


def main(
    model_name: Annotated[str, typer.Argument(metavar="MODEL")],
    log_path: Annotated[Path, typer.Argument(metavar="LOG")],
    message_count: Annotated[int, typer.Option("--messages", min=1, help="Last messages to time.")] = 100,
    uncached_count: Annotated[int, typer.Option("--anew", min=1, help="Calls to time without reuse.")] = 10,
    window_length: Annotated[int, typer.Option("--window", min=1, help="Messages in the window.")] = 30,
) -> None:
    (posts,) = read_export([log_path], ReaderOptions()).conversations
    turns = [(post.speaker, post.text, post.addressee) for post in posts]
    if message_count >= len(turns):
        raise typer.BadParameter(f"--messages must be less than the {len(turns)} messages of {log_path}.")

    def time_window(end: int, length: int) -> tuple[float, float]:
        """Return the duration and the result of a call on the `length` turns before `end`."""
        return time_call(mph_tasks.addressed, model_name, turns[max(end - length, 0) : end], MEMBER)

    initial_length = len(turns) - message_count
    print(f"The first call, with loading: {time_window(initial_length, len(turns))[0]:.1f} s")
    ends = range(initial_length + 1, len(turns) + 1)
    print(f"The whole chat: {format_durations([time_window(end, len(turns))[0] for end in ends])}")
    cached_calls = {end: time_window(end, window_length) for end in ends}
    title = f"The last {window_length} messages"
    print(f"{title}: {format_durations([seconds for seconds, _ in cached_calls.values()])}")

    uncached_seconds = []
    max_difference = 0.0
    for end in ends[:: max(message_count // uncached_count, 1)][:uncached_count]:
        probability._get_incremental_scorer(model_name).kv_caches.clear()
        seconds, uncached_probability = time_window(end, window_length)
        _, cached_probability = cached_calls[end]
        uncached_seconds.append(seconds)
        max_difference = max(max_difference, abs(uncached_probability - cached_probability))
    print(f"{title}, without reuse: {format_durations(uncached_seconds)}")
    print(f"Probabilities with and without reuse: max difference {max_difference:.1e}")


if __name__ == "__main__":
    typer.run(main)
