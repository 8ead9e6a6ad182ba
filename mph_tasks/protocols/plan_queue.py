"""Holds a run's scoring plans between tokenization and scoring, in bounded memory."""

import pickle
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import AbstractContextManager

from mph_tasks.errors import wrap_errors
from mph_tasks.models.scoring.requests import Request, find_longest_request
from mph_tasks.protocols.scoring_plan import ScoringPlan

# The prompts of a chunk are scored together. `mph_standard` has about 4 million tokens.
CHUNK_TOKENS = 4_500_000

type Plans = dict[int, ScoringPlan]  # by the item request's index


class PlanQueue(AbstractContextManager):
    """Keeps the last chunk in memory, and the earlier ones compressed in an anonymous temporary file."""

    def __init__(self) -> None:
        self.prompt_count = 0
        self.longest_request: Request | None = None
        self._chunk: Plans = {}
        self._chunk_token_count = 0
        self._file = tempfile.SpooledTemporaryFile(max_size=1)  # noqa: SIM115 (created on the first write)
        self._stored_sizes: list[int] = []

    def __exit__(self, *_: object) -> None:
        self._file.close()

    def add_group(self, plans: Plans) -> None:
        """Put all of `plans` in the same chunk."""
        if self._chunk_token_count >= CHUNK_TOKENS:
            self._store_chunk()
        self._chunk |= plans
        for plan in plans.values():
            for prompt in plan.requests:
                request = prompt.token_ids
                self.prompt_count += 1
                self._chunk_token_count += len(request.context)
                self.longest_request = find_longest_request([self.longest_request or request, request])

    def pop_chunks(self) -> Iterator[Plans]:
        """Yield each chunk, starting with the one in memory. Loading a chunk clears the previous one."""
        yield self._chunk
        self._file.seek(0)
        for size in self._stored_sizes:
            self._chunk.clear()
            self._chunk = pickle.loads(zlib.decompress(self._file.read(size)))
            yield self._chunk

    def _store_chunk(self) -> None:
        with wrap_errors(
            "Cannot write the tokenized prompts to a temporary file; set TMPDIR to another disk"
        ):
            self._stored_sizes.append(self._file.write(zlib.compress(pickle.dumps(self._chunk), level=1)))
        self._chunk = {}
        self._chunk_token_count = 0
