import os
from pathlib import Path

import pytest

# Test processes run side by side, one to a core, and nothing phones home.
os.environ.setdefault("OMP_NUM_THREADS", "1")
if not os.environ.get("ZOO_TEST_DEVICE"):  # only `make test-gpu` sets it
    os.environ.update(ZOO_DEVICE="cpu", CUDA_VISIBLE_DEVICES="")
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
os.environ["GRADIO_ANALYTICS_ENABLED"] = "False"
os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"  # which keeps Ray on loopback, on Linux too


@pytest.fixture(autouse=True, scope="session")
def _scratch_cache(tmp_path_factory):
    os.environ["ZOO_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session")
def shared():
    """The folder of real data, which is not part of the repository."""
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the real data is not beside this checkout")
    return folder


@pytest.fixture
def cli(capsys, monkeypatch):
    """Run `zoo ...` in this process; returns (exit status, standard output, standard error)."""
    from zoo.cli.main import main

    def run(*arguments):
        capsys.readouterr()
        monkeypatch.setattr("sys.argv", ["zoo", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        return (stop.value.code, *capsys.readouterr())

    return run


@pytest.fixture(scope="session")
def online():
    """For a test that downloads from the hub."""
    from huggingface_hub import hf_hub_download

    try:
        hf_hub_download("openai-community/gpt2", "config.json", force_download=True)
    except Exception:
        pytest.skip("the hub cannot be reached")


@pytest.fixture(scope="module")
def short_answers():
    """A random model never ends its answer, and would write a thousand tokens each time."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("zoo.model.trainable._TO_ITS_OWN_END", 12)
        yield
