"""Reads the pickles of the Ubuntu subsets' release without running any code that they name."""

import io
import pickle
from typing import Any, override

from mph_tasks.corpora.downloads import PinnedRepository

REPOSITORY = PinnedRepository("dhfbk/MPH", "c1f6ce3b8c4870c28cdf093bdbf36388d7290169", "ubuntu")


class ReleaseSample:
    """Replaces the authors' class `Sample`: it receives the pickled attributes, and has no code."""

    agent_index_dict: dict[str, int]  # each speaker's index, by nickname
    spk_agents: list[int]  # by turn: the speaker's index
    adr_agents: list[int]  # by turn: the addressee's index
    context: list[str]  # by turn: the text


class ReleaseUnpickler(pickle.Unpickler):
    @override
    def find_class(self, module: str, name: str) -> type:
        if (module, name) != ("mycode.tools", "Sample"):
            raise pickle.UnpicklingError(f"{module}.{name} is not allowed in the release's files")
        return ReleaseSample


def read_release_file(path: str) -> Any:
    """Download, verify and unpickle the file at `path` in the release."""
    (local_path,) = REPOSITORY.fetch_files([path])
    return ReleaseUnpickler(io.BytesIO(local_path.read_bytes())).load()
