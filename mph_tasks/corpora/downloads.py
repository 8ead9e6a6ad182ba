"""Downloads the files of a built-in corpus, and verifies their pinned checksums. The wheel has no copy."""

import hashlib
import os
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import pooch

from mph_tasks.errors import MphError
from mph_tasks.utils.files import ensure_cache_directory

GITHUB_URL = "https://raw.githubusercontent.com"
TIMEOUT_SECONDS = 8
CHECKSUMS_DIRECTORY = Path(__file__).parent / "built_in" / "checksums"


@dataclass(frozen=True)
class PinnedRepository:
    """A GitHub repository at one commit."""

    name: str  # OWNER/NAME
    commit: str
    corpus_name: str  # the stem of its file in CHECKSUMS_DIRECTORY

    @cached_property
    def checksums(self) -> dict[str, str]:
        """The SHA-256 of each pinned file, by its path in the repository."""
        lines = (CHECKSUMS_DIRECTORY / f"{self.corpus_name}.sha256").read_text().splitlines()
        return {path: checksum for checksum, path in map(str.split, lines)}

    def fetch_files(self, paths: Iterable[str]) -> list[Path]:
        """Return verified local copies of `paths`, from MPH_SOURCE or else GitHub, in the upstream layout."""
        source = os.environ.get("MPH_SOURCE") or f"{GITHUB_URL}/{self.name}/{self.commit}"
        return [self._fetch_verified_file(source, path) for path in paths]

    def _fetch_verified_file(self, source: str, path: str) -> Path:
        try:
            if source.startswith(("http://", "https://")):
                local_path = self._download_file(source, path)
            else:
                local_path = Path(source).expanduser() / path
            if hashlib.sha256(local_path.read_bytes()).hexdigest() != self.checksums[path]:
                raise ValueError("its SHA-256 differs from the pinned checksum")
        except (OSError, ValueError) as error:
            raise MphError(
                f"Cannot get {path} from {source}: {error}\n"
                f"Set MPH_SOURCE to a directory or base URL that holds github.com/{self.name} at commit "
                f"{self.commit}, or run the synthetic tasks (--tasks mph_synth), which need no download."
            ) from None
        return local_path

    def _download_file(self, base_url: str, path: str) -> Path:
        target = ensure_cache_directory("release") / path
        url = f"{base_url.rstrip('/')}/{path}"
        downloader = pooch.HTTPDownloader(timeout=TIMEOUT_SECONDS)
        return Path(
            pooch.retrieve(url, self.checksums[path], target.name, target.parent, downloader=downloader)
        )
