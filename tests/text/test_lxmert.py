"""`lxmert`, against transformers' own classes."""

import pytest
import torch
import transformers
from small_releases import (
    assert_close,
    context_of,
    examples,
    parameter_counts,
    read_real_features,
    save_bert,
    save_config,
    save_features,
    save_lxmert,
    token_ids,
)

import zoo

pytestmark = pytest.mark.filterwarnings("error::zoo.ZooWarning", "ignore:.*is untrained")


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    folder = tmp_path_factory.mktemp("lxmert")
    return folder, save_lxmert(folder, transformers.LxmertForPreTraining).lxmert


@pytest.fixture(scope="module")
def features(tmp_path_factory):
    file = tmp_path_factory.mktemp("features") / "regions.tsv"
    return file, save_features(file)


def build(file, options):
    return zoo.build(f"features(path={file})+lxmert({options})+none+classifier")


@torch.no_grad()
def assert_agrees(model, folder, network, regions):
    """Ours in one padded batch, and transformers' for each row alone."""
    rows = examples(regions)
    text = context_of(model, rows).text
    for row, example in enumerate(rows):
        features, boxes = regions[example.photo.id]
        expected = network(token_ids(folder, example.question), features[None], boxes[None], output_attentions=True)
        words, real = text.mask[row], text.regions.mask[row]
        assert_close(text.states[row, words], expected.language_output[0])
        assert_close(text.regions.features[row, real], expected.vision_output[0])
        assert_close(text.pooled[row], expected.pooled_output[0])
        assert_close(text.attention[row, words][:, real], expected.cross_encoder_attentions[-1][0].mean(0))


def test_it_agrees_with_transformers_and_gives_no_warning_on_its_own_features(release, features):
    assert_agrees(build(features[0], f"model={release[0]}"), *release, features[1])


def test_it_agrees_on_real_features(shared, tmp_path):
    file = shared / "formats" / "train2014_obj36.tsv"
    network = save_lxmert(tmp_path, transformers.LxmertModel, width=2048)
    assert_agrees(build(file, f"model={tmp_path}"), tmp_path, network, read_real_features(file))


@pytest.mark.parametrize("prefix", ["module.bert.", "lxrt_encoder.model.bert."])
def test_it_loads_the_authors_files(release, features, tmp_path, prefix):
    folder, network = release
    tensors = {prefix + name: tensor for name, tensor in network.state_dict().items()}
    torch.save({**tensors, "logit_fc.0.bias": torch.zeros(3)}, tmp_path / "model_LXRT.pth")
    options = f"model={save_config(tmp_path, network.config)},weights={tmp_path / 'model_LXRT.pth'}"
    assert_agrees(build(features[0], options), folder, network, features[1])


@pytest.mark.parametrize(
    ("content", "message"),
    [(None, "Cannot open"), (b"<html>", "damaged"), ([1], "not named weights"), ({}, "does not hold the weights")],
)
def test_a_faulty_weights_file_is_refused(release, features, tmp_path, content, message):
    file = tmp_path / "weights.pth"
    if isinstance(content, bytes):
        file.write_bytes(content)
    elif content is not None:
        torch.save(content, file)
    with pytest.raises(zoo.ZooError, match=f"(?s){message}.*as its authors released it"):
        build(features[0], f"model={release[0]},weights={file}")


@torch.no_grad()
def test_from_bert_the_nine_language_layers_are_berts_first_nine(tmp_path):
    bert = save_bert(tmp_path, layers=10).bert
    model = zoo.build(f"none+lxmert(start=bert,model={tmp_path})+none+classifier")
    context = context_of(model, examples("a"))
    layers = model.text(
        context.question, model.image([model.image.preprocess(zoo.Photo(id="a"))]), zoo.Wants(layers=14)
    )
    expected = bert(context.question.ids, output_hidden_states=True).hidden_states[1:10]
    assert len(layers.layers) == 14
    assert_close([layer.states for layer in layers.layers[:9]], list(expected))
    taken = [*bert.embeddings.parameters(), *bert.encoder.layer[:9].parameters()]
    assert_close(list(model.text.pretrained_parameters()), taken)


def test_a_start_and_its_model_must_match(release, features, tmp_path):
    with pytest.raises(zoo.ZooError, match="give start=lxmert"):
        build(features[0], f"model={release[0]},start=bert")
    with pytest.raises(zoo.ZooError, match="give start=bert"):
        build(features[0], f"model={save_config(tmp_path, transformers.BertConfig())}")


def test_a_release_that_cannot_be_fetched_points_to_bert(features, monkeypatch):
    def refuse(*arguments, **options):
        raise OSError("no route")

    monkeypatch.setattr("zoo.parts.checkpoint.hf_hub_download", refuse)
    with pytest.raises(zoo.ZooError, match=r"(?s)unc-nlp/lxmert-base-uncased: .*no route.*model=FOLDER.*start=bert"):
        zoo.build(f"features(path={features[0]})+lxmert+none+classifier")


def test_another_detector_draws_a_warning_even_at_the_same_width(tmp_path):
    detr = zoo.build("detr+lxmert+none+classifier", tiny=True).image
    detr.network.save_pretrained(tmp_path / "detr")
    save_lxmert(tmp_path / "lxmert", transformers.LxmertModel, width=detr.width)
    with pytest.warns(zoo.ZooWarning, match=r"LXMERT was pretrained on bottom-up.*detr: .*their worth\. features\("):
        zoo.build(f"detr(model={tmp_path / 'detr'})+lxmert(model={tmp_path / 'lxmert'})+none+classifier")


def test_another_width_gets_a_new_first_layer_which_a_saved_model_remembers(release, tmp_path):
    save_features(tmp_path / "wide.tsv", width=20)
    with pytest.warns(zoo.ZooWarning, match="width 12.*width 20.*starts afresh"):
        model = build(tmp_path / "wide.tsv", f"model={release[0]}")
    loaded = zoo.load(model.save(tmp_path / "saved"))
    assert_close(context_of(loaded, examples()).text.pooled, context_of(model, examples()).text.pooled)
    new = set(loaded.text.parameters()) - set(loaded.text.pretrained_parameters())
    assert {weight.shape for weight in new} == {(32, 20), (32,)}


def test_each_word_has_its_attention_over_the_regions(release, features):
    model = build(features[0], f"model={release[0]}")
    model.prepare(zoo.Dataset(examples()))
    attention = model.ask("b.jpg", "Is it cats?").attention
    assert attention.labels == ("Is", "it", "cats?")
    assert_close(torch.tensor(attention.boxes), features[1]["b"][1])
    tokens = context_of(model, examples("acb")).text.attention[2]  # [CLS] is it cat ##s ? [SEP]
    assert_close(torch.tensor(attention.weights), torch.stack([tokens[1], tokens[2], tokens[3:6].mean(0)]))


def test_parameter_count_is_the_papers(tmp_path, cli):
    save_features(tmp_path / "regions.tsv", width=2048)
    text = f"lxmert(start=bert,model={save_config(tmp_path, transformers.BertConfig())})"
    name = f"features(path={tmp_path / 'regions.tsv'})+{text}+none+classifier"
    assert parameter_counts(cli, name)["text"] == 207_936_768
