"""A stand-in for the hub's client, which keeps its repositories in a folder."""

import inspect
import shutil
from types import SimpleNamespace

import huggingface_hub
from huggingface_hub import HfApi
from huggingface_hub.errors import EntryNotFoundError

COMMIT = "0" * 40


class Hub:
    def __init__(self, folder, monkeypatch):
        self.folder, self.private, self.downloads, self.signed_in = folder, {}, [], True
        monkeypatch.setattr("zoo.model.loading.hf_hub_download", self.hf_hub_download)
        monkeypatch.setattr("zoo.storage.hub.huggingface_hub", self)

    def HfApi(self):
        return self

    def create_repo(self, repo_id, *, private, exist_ok):
        if not self.signed_in:
            raise OSError("401 Unauthorized")
        whole = repo_id if "/" in repo_id else f"ada/{repo_id}"
        assert exist_ok or whole not in self.private
        self.private.setdefault(whole, private)
        return huggingface_hub.RepoUrl(f"https://huggingface.co/{whole}", endpoint="https://huggingface.co")

    def repo_info(self, repo_id):
        return SimpleNamespace(private=self.private[repo_id])

    def upload_folder(self, *, repo_id, folder_path, **options):
        inspect.signature(HfApi.upload_folder).bind(self, repo_id=repo_id, folder_path=folder_path, **options)
        assert repo_id in self.private
        (self.folder / repo_id / COMMIT / options["delete_patterns"]).unlink(missing_ok=True)
        shutil.copytree(folder_path, self.folder / repo_id / COMMIT, dirs_exist_ok=True)

    def hf_hub_download(self, repo_id, filename, *, revision=None):
        if not (path := self.folder / repo_id / (revision or COMMIT) / filename).exists():
            raise EntryNotFoundError(filename)
        return str(path)

    def snapshot_download(self, repo_id, *, revision):
        self.downloads.append(repo_id)
        return str(self.folder / repo_id / revision)
