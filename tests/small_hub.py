"""The hub's cache, offline, for small models that a test puts there."""

from huggingface_hub import constants

COMMIT = "1" * 40


def publish(repository, scratch, monkeypatch):
    """Returns the empty snapshot folder of this hub id."""
    root = scratch / "hub" / f"models--{repository.replace('/', '--')}"
    (root / "refs").mkdir(parents=True)
    (root / "refs" / "main").write_text(COMMIT)
    (folder := root / "snapshots" / COMMIT).mkdir(parents=True)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(scratch / "hub"))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    return folder
