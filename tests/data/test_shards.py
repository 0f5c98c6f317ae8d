import gzip
import json
import socket
import threading
from hashlib import sha256
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import zoo

# No shard of two rows settles whether the answers count from 0 or from 1. The whole split does.
RECORDS = [
    {"image": f"{n}.jpg", "question": f"q{n}", "choices": ["x", "y", "z"], "answer": int(n > 0)} for n in range(22)
]
WRITERS = {
    "jsonl": lambda path, rows: path.write_text("\n".join(map(json.dumps, rows))),
    "json": lambda path, rows: path.write_text(json.dumps({"version": 1, "data": rows})),
    "json.gz": lambda path, rows: path.write_bytes(gzip.compress(json.dumps(rows).encode())),
    "parquet": lambda path, rows: pq.write_table(pa.Table.from_pylist(rows), path),
    "tsv": lambda path, rows: path.write_text(
        "\n".join("\t".join(map(str, cells)) for cells in [rows[0], *(row.values() for row in rows)])
    ),
}


def content(data):
    return [(each.id, each.photo.id, each.question, each.answers) for each in data]


def sharded(folder, suffix, name="part{}", size=2):
    folder.mkdir(exist_ok=True)
    paths = [folder / f"{name.format(n)}.{suffix}" for n in range(len(RECORDS) // size)]
    for n, path in enumerate(paths):
        WRITERS[suffix](path, RECORDS[n * size : (n + 1) * size])
    return paths


@pytest.mark.parametrize("size", [1, 2])
@pytest.mark.parametrize("suffix", WRITERS)
def test_a_folder_a_glob_and_a_list_read_as_the_whole_file(tmp_path, suffix, size):
    paths = sharded(tmp_path, suffix, size=size)
    for split in (tmp_path, tmp_path / "part*", paths):
        assert content(zoo.read(split)) == content(zoo.read(RECORDS))


def test_the_command_takes_what_a_shell_makes_of_a_glob(tmp_path, cli):
    assert json.loads(cli("data", *sharded(tmp_path, "jsonl"), "--no-photos", "--json")[1])["questions"] == 22


def test_one_shard_of_several_gets_a_warning_whose_advice_works(tmp_path):
    first, _ = sharded(tmp_path, "parquet", "val-0000{}-of-00002-ab12", size=11)
    with pytest.warns(zoo.ZooWarning, match="Only 1 of this split's 2 shards"):
        [note] = zoo.read(first).notes
    assert len(zoo.read(note.split("'")[-2])) == 22


def test_what_is_not_one_split_is_refused(tmp_path):
    train, val = sharded(tmp_path, "jsonl", "train{}"), sharded(tmp_path, "tsv", "val{}")
    apart = sharded(tmp_path / "elsewhere", "jsonl")
    for split, cause in (
        (tmp_path, r"several splits.*train\*"),
        (train + val, "one kind"),
        (train + apart, "--images"),
    ):
        with pytest.raises(zoo.ZooError, match=cause):
            zoo.read(split)


def test_a_file_may_unpack_to_only_so_much(tmp_path, monkeypatch):
    monkeypatch.setattr("zoo.data.parsing.MAX_UNPACKED_BYTES", 100)
    with pytest.raises(zoo.ZooError, match="unpacks to over 100 bytes"):
        zoo.read(sharded(tmp_path, "json.gz")[0])


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """A stand-in on loopback, with the data set ada/toy, for the real client to talk to. Yields the paths asked for."""
    root, asked = tmp_path / "hub", []
    root.mkdir()
    sharded(root / "data", "parquet", "val-0000{}-of-00002", size=11)
    sharded(root / "data", "parquet", "train-0000{}-of-00001", size=22)

    class Hub(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(path := unquote(urlsplit(self.path).path))
            if path.startswith("/api/datasets/ada/toy/tree/"):
                files = [
                    {"type": "file", "path": f"data/{file.name}", "size": 1, "oid": ""} for file in root.glob("*/*")
                ]
                return self.reply(200, json.dumps(files).encode())
            if path.startswith("/datasets/ada/toy/resolve/"):
                return self.reply(200, (root / path.split("/", 6)[-1]).read_bytes())
            return self.reply(404, b"")

        do_HEAD = do_GET

        def reply(self, status, body):
            self.send_response(status)
            etag = sha256(body).hexdigest()
            for header in {"Content-Length": len(body), "ETag": etag, "X-Repo-Commit": "0" * 40}.items():
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(body if self.command == "GET" else b"")

        def log_message(self, *_):
            pass

    def only_the_stand_in(host, port, *rest, look_up=socket.getaddrinfo, **options):
        assert (host, port) == server.server_address
        return look_up(host, port, *rest, **options)

    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        address, template = f"http://127.0.0.1:{server.server_port}", "/{repo_id}/resolve/{revision}/{filename}"
        monkeypatch.setattr("socket.getaddrinfo", only_the_stand_in)
        monkeypatch.setattr("huggingface_hub.constants.ENDPOINT", address)
        monkeypatch.setattr("huggingface_hub.constants.HUGGINGFACE_CO_URL_TEMPLATE", address + template)
        monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "cache"))
        monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", False)
        monkeypatch.setattr("huggingface_hub.constants.HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        monkeypatch.chdir(tmp_path)
        yield asked
        server.shutdown()


def test_a_hub_data_set_is_read_by_id_and_only_its_split_is_fetched(hub):
    assert content(zoo.read("ada/toy:val")) == content(zoo.read(RECORDS))
    assert not any("train" in path for path in hub)
    with pytest.raises(zoo.ZooError, match="Name one split of ada/toy: ada/toy:train, ada/toy:val"):
        zoo.read("ada/toy")
    with pytest.raises(zoo.ZooError, match=r"no file ada/gone.*hf auth login"):
        zoo.read("ada/gone:val")


def test_a_mistyped_path_is_not_sent_to_the_hub(hub):
    for path in ("dta/val.csv", "hub/val"):
        with pytest.raises(zoo.ZooError, match=f"^There is no file {path}.$"):
            zoo.read(path)
    assert hub == []
