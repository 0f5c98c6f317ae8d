"""Saved models on the Hugging Face hub."""

from pathlib import Path

import huggingface_hub

from zoo.errors import ZooError, download_failure
from zoo.storage.manifest import MANIFEST, SEEN


def download(source: str) -> Path:
    """Download a saved model from a repository, with any @revision, and return its local folder."""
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
    """Upload every file in `folder`, and return the repository's address."""
    client = huggingface_hub.HfApi()
    try:
        address = client.create_repo(repository, private=private, exist_ok=True)
        if private and not client.repo_info(address.repo_id).private:
            raise ZooError(
                f"{address.repo_id} exists and is public, so nothing was uploaded. Make it private on the hub, choose "
                "another name, or publish the model with private=False."
            )
        client.upload_folder(
            repo_id=address.repo_id,
            folder_path=folder,
            commit_message="Upload a vqa-zoo model",
            delete_patterns=SEEN,  # which earlier releases uploaded
        )
    except (OSError, ValueError) as error:
        raise ZooError(f"Cannot upload to {repository!r}; `hf auth login` signs you in. {error}") from error
    return str(address)
