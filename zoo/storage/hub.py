"""Saved models on the Hugging Face hub."""

from pathlib import Path

import huggingface_hub

from zoo.errors import ZooError, download_failure
from zoo.files import STATE
from zoo.storage.manifest import MANIFEST


def download(source: str) -> Path:
    """`source` is a repository, with any @revision."""
    repository, _, revision = source.partition("@")
    try:
        # The manifest first, so that a repository of some other kind costs no large download.
        manifest = Path(huggingface_hub.hf_hub_download(repository, MANIFEST, revision=revision or None))
        return Path(huggingface_hub.snapshot_download(repository, revision=manifest.parent.name))
    except Exception as error:  # each of the hub's transports has errors of its own for a cut connection
        raise ZooError(
            f"{source!r} is no folder here, and no vqa-zoo model of that name could be fetched from the hub. "
            f"{download_failure(error)}"
        ) from error


def upload(folder: Path, repository: str, *, private: bool) -> str:
    client = huggingface_hub.HfApi()
    try:
        address = client.create_repo(repository, private=private, exist_ok=True)
        client.upload_folder(
            repo_id=address.repo_id,
            folder_path=folder,
            commit_message="Upload a vqa-zoo model",
            ignore_patterns=f"{STATE}/*",
        )
    except (OSError, ValueError) as error:
        raise ZooError(f"Cannot upload to {repository!r}; `hf auth login` signs you in. {error}") from error
    return str(address)
