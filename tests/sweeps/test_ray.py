import json
import sys
from unittest.mock import MagicMock

import pytest
from faults import finish, search_path, start, wait_for, write_task
from sweeps.test_running import FLAGS, OPTIONS, PATTERN, findings

import zoo
from zoo.sweeps.ray_engine import RayEngine


@pytest.fixture
def cluster(faulty, tmp_path, monkeypatch):
    # Even with its statistics off, a head asks cloud metadata services where it runs, unless it finds this file.
    (tmp_path / "ray_bootstrap_config.yaml").write_text("max_workers: 1\n")
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("PYTHONPATH", search_path(faulty))
    monkeypatch.setenv("NOTES", str(tmp_path))
    pytest.importorskip("ray")
    from ray.cluster_utils import Cluster

    cluster = Cluster(initialize_head=True, head_node_args={"include_dashboard": False, "num_cpus": 1})
    yield cluster
    cluster.shutdown()


def test_a_gpu_worker_is_never_reused(monkeypatch):
    """Ray takes max_calls only in `remote`, and not in `options`."""
    monkeypatch.setitem(sys.modules, "ray", ray := MagicMock())
    ray.nodes.return_value = [{"Alive": True, "Resources": {"CPU": 8, "GPU": 2}}]
    RayEngine(MagicMock(), "auto", None, "unused").close()
    ray.remote.assert_called_once_with(max_calls=1, max_retries=3, num_gpus=1)


def test_a_cluster_that_loses_a_node_in_mid_trial_gives_the_local_table(
    inline, no_plots, cluster, faulty, task, tmp_path, monkeypatch
):
    with monkeypatch.context() as patch:
        patch.setenv("FAULT", "hang at step 9")
        doomed = cluster.add_node(num_cpus=1)
    assert cluster.address.startswith("127.0.0.1:")
    out = tmp_path / "ray"
    # A second test set is scored as a benchmark is, so that runs on the cluster too.
    tests = [write_task(tmp_path, photos=4, name=f"{name}.csv", shade=1 + len(name)) for name in ("a", "bb")]
    flags = *FLAGS, "--test", tests[0], "--test", tests[1], "--ray", cluster.address
    process = start(faulty, "sweep", PATTERN, "--train", task, "--out", out, *flags)
    wait_for((tmp_path / "hanging").exists, process)
    cluster.remove_node(doomed, allow_graceful=False)
    table = finish(process)
    assert sum("Resuming at step 6" in log.read_text() for log in out.glob("logs/*")) == 1
    local = zoo.sweep(PATTERN, task, test=tests, out=tmp_path / "local", seeds=2, **OPTIONS).to_dict()
    assert findings(table, out) == findings(json.loads(json.dumps(local)), tmp_path / "local")
