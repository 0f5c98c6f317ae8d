"""Plugins that fail, clash or are left out, and saved models that need them."""

import json

import pytest

import zoo

FUSION = 'registry.add("fusion", "{}", "testing.sound_parts:Fusion", summary="A fusion")'
NAME = "resnet18+gru+{}+classifier"


def plugins(cli):
    status, out, _ = cli("plugins", "--json")
    assert status == 0
    return {plugin["name"]: plugin for plugin in json.loads(out)}


def listed(cli, kind):
    return {(entry["plugin"], entry["name"]) for entry in json.loads(cli("list", kind, "--json")[1])}


def saved(fusion, data, folder):
    model = zoo.build(NAME.format(fusion), tiny=True)
    model.prepare(data)
    return model.save(folder)


def test_one_failing_and_two_clashing_plugins_leave_all_else_working(site, cli, colours):
    site.plugin("broken", source="import a_missing_library")
    site.plugin("left", FUSION.format("gate"), FUSION.format("only-left"))
    site.plugin("right", FUSION.format("gate"), version="3.4")

    found = plugins(cli)
    assert [found[name]["status"] for name in ("builtin", "broken", "left")] == ["loaded", "failed", "loaded"]
    assert (found["right"]["version"], found["right"]["adds"]) == ("3.4", [{"kind": "fusion", "name": "gate"}])
    text = cli("plugins")[1]
    assert "broken (zoo-broken 1.2): failed\n  ! ModuleNotFoundError: No module named 'a_missing_library'" in text
    assert "right has a fusion called 'gate' too: write left:gate" in text
    assert "left has a fusion called 'gate' too: write right:gate" in text

    status, out, err = cli("list")
    assert status == 0 and "left:gate" in out and "coattn" in out and "'broken' failed to load" in err
    with pytest.raises(zoo.ZooError, match="'left:gate' or 'right:gate'"):
        zoo.build(NAME.format("gate"), tiny=True)
    with pytest.raises(zoo.ZooError, match=r"'broken' failed to load.*a_missing_library"):
        zoo.build(NAME.format("from-broken"), tiny=True)
    assert zoo.build(NAME.format("Left : only-left"), tiny=True).name == NAME.format("only-left")
    run = zoo.train(NAME.format("right:gate"), colours, tiny=True, epochs=1)
    assert run.model.name == NAME.format("right:gate") and len(run.history) == 1


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("def broken(:", "SyntaxError"),
        ("raise SystemExit('no licence')", "no licence"),
        ("import zoo\n@zoo.hookimpl\ndef zoo_regster(registry): ...", "'zoo_regster', and the only hook is"),
        ("def zoo_register(registry): ...", "marked with @zoo.hookimpl"),
        ("import zoo\n@zoo.hookimpl\ndef zoo_register(catalogue): ...", "catalogue"),
    ],
    ids=["syntax", "exit", "misspelt hook", "unmarked hook", "misnamed argument"],
)
def test_a_faulty_module_is_reported_with_its_cause(site, cli, source, cause):
    site.plugin("faulty", source=source)
    site.plugin("sound", FUSION.format("gate"))
    assert cause in plugins(cli)["faulty"]["error"]
    assert {("sound", "gate"), ("builtin", "coattn")} <= listed(cli, "fusion")


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("1 / 0", "ZeroDivisionError"),
        (FUSION.format("gate"), "added twice"),
        (FUSION.format("a+b"), "'a+b' is not valid"),
        ('registry.add("fuser", "x", "a:B")', "'fusion'"),
        ('registry.add("fusion", "x")', "needs 'target'"),
        ('registry.add("recipe", "x")', "needs 'model'"),
        ('registry.add("fusion", "x", "a:B", sumary="")', "Did you mean 'summary'"),
        ('registry.add_file("absent.yaml")', "absent.yaml"),
        ('registry.add_file(__file__.replace(".py", ".yaml"))', "must be laid out as"),
    ],
)
def test_a_hook_that_fails_halfway_adds_nothing(site, cli, line, cause):
    (site.folder / "zoo_faulty.yaml").write_text("fusion: [gate]")
    site.plugin("faulty", FUSION.format("gate"), line)
    assert cause in plugins(cli)["faulty"]["error"]
    assert ("faulty", "gate") not in listed(cli, "fusion")


@pytest.mark.parametrize(
    ("name", "cause"),
    [("builtin", "vqa-zoo already provides"), ("local", "Rename the entry point"), ("my plugin", "Rename")],
)
def test_a_plugin_cannot_take_a_name_that_is_reserved_or_unspellable(site, cli, name, cause):
    before = listed(cli, "fusion")
    site.plugin(name, FUSION.format("gate"), package="a-package")
    assert cause in cli("plugins")[1]
    assert listed(cli, "fusion") == before


@pytest.mark.parametrize(
    ("target", "message"),
    [
        ("absent_module:Gate", "'mine' cannot import its fusion 'gate'.*absent_module"),
        ("testing.sound_parts:Scorer", "as a fusion part, which it is not"),
        ("zoo:Fusion", "does not define forward"),
    ],
)
def test_a_bad_target_fails_only_when_it_is_used(site, cli, target, message):
    site.plugin("mine", f'registry.add("fusion", "gate", "{target}")')
    assert ("mine", "gate") in listed(cli, "fusion")
    with pytest.raises(zoo.ZooError, match=message):
        zoo.build(NAME.format("gate"), tiny=True)


def test_a_plugins_prints_stay_out_of_json(site, cli):
    site.plugin("chatty", "print('hello')", FUSION.format("gate"))
    assert ("chatty", "gate") in listed(cli, "fusion")


@pytest.mark.parametrize(
    ("allowed", "loaded"), [("", set()), ("one", {"one"}), ("Zoo_Two", {"two"}), ("one, two", {"one", "two"})]
)
def test_zoo_plugins_limits_what_is_imported(site, cli, monkeypatch, allowed, loaded):
    for name in ("one", "two"):
        site.plugin(name, source=f"open(__file__ + '.ran', 'w').close()\nfrom zoo_{name}_hook import zoo_register")
        hook = f"import zoo\n@zoo.hookimpl\ndef zoo_register(registry):\n    {FUSION.format(name)}"
        (site.folder / f"zoo_{name}_hook.py").write_text(hook)
    monkeypatch.setenv("ZOO_PLUGINS", allowed)
    found = plugins(cli)
    assert {name for name in ("builtin", "one", "two") if found[name]["status"] == "loaded"} == {"builtin", *loaded}
    assert {mark.name for mark in site.folder.glob("*.ran")} == {f"zoo_{name}.py.ran" for name in loaded}
    for name in {"one", "two"} - loaded:
        with pytest.raises(zoo.ZooError, match=f"'{name}' is left out by ZOO_PLUGINS"):
            zoo.build(NAME.format(name), tiny=True)


def test_a_saved_model_names_the_package_that_it_lacks(site, colours, tmp_path, monkeypatch):
    site.plugin("mine", FUSION.format("gate"))
    folder = saved("gate", colours, tmp_path / "model")
    monkeypatch.setenv("ZOO_PLUGINS", "")
    site.restart()
    with pytest.raises(zoo.ZooError, match=r"package zoo-mine 1\.2, which is left out by ZOO_PLUGINS"):
        zoo.load(folder)
    site.uninstall("zoo-mine")
    with pytest.raises(zoo.ZooError, match=r"'gate' from the package zoo-mine 1\.2, which is not installed"):
        zoo.load(folder)


def test_loading_imports_nothing_that_the_folder_names(site, colours, tmp_path, monkeypatch):
    folder = saved("coattn", colours, tmp_path / "model")
    for place in (folder, site.folder):
        (place / "marker.py").write_text(f"open({str(tmp_path / 'imported')!r}, 'w').close()")
    manifest = json.loads((folder / "zoo.json").read_text())
    manifest["parts"]["fusion"].update(plugin="marker", package="marker", word="marker", target="marker:Gate")
    (folder / "zoo.json").write_text(json.dumps(manifest))
    monkeypatch.chdir(folder)
    site.restart()
    with pytest.raises(zoo.ZooError, match=r"package marker .* not installed"):
        zoo.load(folder)
    assert not (tmp_path / "imported").exists()


def test_a_saved_model_keeps_its_own_part_beside_a_built_in_of_that_name(site, colours, tmp_path):
    site.plugin("mine", FUSION.format("gate"), FUSION.format("coattn"))
    mine, built_in = (saved(f"{plugin}:coattn", colours, tmp_path / plugin) for plugin in ("mine", "builtin"))
    # As it was written before the built-in came.
    (mine / "zoo.json").write_text((mine / "zoo.json").read_text().replace("mine:coattn", "coattn"))
    assert type(zoo.load(mine).fusion).__module__ == "testing.sound_parts"
    assert zoo.load(mine).name == NAME.format("mine:coattn")
    assert type(zoo.load(built_in).fusion).__name__ == "CoAttention"
    site.uninstall("zoo-mine")
    with pytest.raises(zoo.ZooError, match="zoo-mine"):
        zoo.load(mine)
