"""Downloads datasets from the Hugging Face Hub, and pushes them to it."""

import re
import tempfile
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from mph_tasks.core.rows import Row
from mph_tasks.corpora.dataset_directory import MANIFEST_FILE, Manifest, write_dataset_directory
from mph_tasks.errors import MphError, wrap_errors

if TYPE_CHECKING:
    from huggingface_hub import DatasetInfo, HfApi

REPO_PATTERN = re.compile(r"(?P<repo_id>\w[\w.-]*/\w[\w.-]*)(?:@(?P<revision>.+))?")
FULL_COMMIT_TITLE = "Publish the subsets"
NOTES_COMMIT_TITLE = "Publish the subsets' notes"  # identifies notes-only commits in existing repositories


def fetch_dataset(source: str) -> Path:
    """Return the directory `source`, or else download it as OWNER/NAME or OWNER/NAME@REVISION."""
    directory = Path(source).expanduser()
    if directory.is_dir():
        return directory
    if not (match := REPO_PATTERN.fullmatch(source)):
        raise MphError(f"{source} is neither a directory nor OWNER/NAME@REVISION on the Hub.")
    with wrap_errors(f"{source} is not a directory, and cannot be downloaded from the Hub"):
        return _download_dataset(match["repo_id"], match["revision"])


@cache
def _download_dataset(repo_id: str, revision: str | None) -> Path:
    from huggingface_hub import snapshot_download

    # Task files are excluded, because lm-eval would run any function that they name.
    patterns = [MANIFEST_FILE, "data/*.parquet"]
    return Path(snapshot_download(repo_id, repo_type="dataset", revision=revision, allow_patterns=patterns))


def push_dataset(
    repo_id: str, manifest: Manifest, rows_by_subset: Mapping[str, list[Row]], *, is_public: bool, force: bool
) -> str:
    """Upload a dataset in one commit, and return the commit's hash."""
    from huggingface_hub import HfApi

    match = REPO_PATTERN.fullmatch(repo_id)
    if not match or match["revision"]:
        raise MphError(f"--repo takes OWNER/NAME, not {repo_id!r}.")
    api = HfApi()
    with tempfile.TemporaryDirectory() as directory, wrap_errors(f"Cannot push to {repo_id}"):
        write_dataset_directory(Path(directory), manifest, rows_by_subset)
        api.create_repo(repo_id, repo_type="dataset", private=not is_public, exist_ok=True)
        # An existing repository keeps its visibility and its history.
        repo_info = api.dataset_info(repo_id)
        if repo_info.private == is_public:
            visibility = "private" if repo_info.private else "public"
            remedy = "Make it public on the Hub" if is_public else "Pass --public"
            raise MphError(f"{repo_id} exists, and is {visibility}. {remedy}, or name another with --repo.")
        if not manifest.has_messages and _may_have_messages_in_history(api, repo_id):
            raise MphError(f"{repo_id} has files other than notes in its history. Name a new repository.")
        if not force and _has_files(repo_info):
            raise MphError(
                f"{repo_id} is not empty. Name another with --repo, or pass --force to replace its dataset."
            )
        commit = api.upload_folder(
            repo_id=repo_id,
            repo_type="dataset",
            folder_path=directory,
            commit_message=FULL_COMMIT_TITLE if manifest.has_messages else NOTES_COMMIT_TITLE,
            delete_patterns=["data/*.parquet", "tasks/mph_*.yaml"],
        )
    return commit.oid


def _has_files(repo_info: DatasetInfo) -> bool:
    return any(file.rfilename != ".gitattributes" for file in repo_info.siblings or ())


def _may_have_messages_in_history(api: HfApi, repo_id: str) -> bool:
    """Return whether the repository had files at any commit other than a notes-only push."""
    return any(
        _has_files(api.dataset_info(repo_id, revision=commit.commit_id))
        for commit in api.list_repo_commits(repo_id, repo_type="dataset")
        if commit.title != NOTES_COMMIT_TITLE
    )
