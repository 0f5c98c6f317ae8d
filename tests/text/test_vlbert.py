"""`vlbert`, against BERT and against a plain statement of the paper's equations."""

import pytest
import torch
import torch.nn.functional as F
import transformers
from small_releases import (
    SIZES,
    VOCABULARY,
    WIDTH,
    assert_close,
    context_of,
    examples,
    parameter_counts,
    save_bert,
    save_config,
    save_features,
    token_ids,
)

import zoo

pytestmark = pytest.mark.filterwarnings("error::zoo.ZooWarning", "ignore:.*is untrained")

H, HEADS = SIZES["hidden_size"], SIZES["num_attention_heads"]
BLANK = [VOCABULARY.index("[MASK]"), VOCABULARY.index("[SEP]")]
EMBEDDINGS = {
    "vlbert.word_embeddings": len(VOCABULARY),
    "vlbert.position_embeddings": 512,
    "vlbert.token_type_embeddings": 3,
    "vlbert.end_embedding": 1,
    "object_linguistic_embeddings": 1,
    "object_mask_word_embedding": 1,
}
HEAD = "vlbert.mlm_head.predictions"


@pytest.fixture(scope="module")
def bert(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bert")
    return folder, save_bert(folder)


@pytest.fixture(scope="module")
def features(tmp_path_factory):
    file = tmp_path_factory.mktemp("features") / "regions.tsv"
    return file, save_features(file)


@pytest.fixture(scope="module")
def tensors(bert):
    """Under the names of a released file, and none of them BERT's."""
    torch.manual_seed(1)
    shapes = {f"{name}.weight": (rows, H) for name, rows in EMBEDDINGS.items()}
    shapes |= {f"vlbert.encoder.{name}": each.shape for name, each in bert[1].bert.encoder.state_dict().items()}
    shapes |= {f"{HEAD}.{name}": each.shape for name, each in bert[1].cls.predictions.named_parameters()}
    for norm in ("embedding_LayerNorm", "visual_ln_text", "visual_ln_object"):
        shapes |= {f"vlbert.{norm}.weight": (H,), f"vlbert.{norm}.bias": (H,)}
    shapes["image_feature_extractor.obj_downsample.1.weight"] = (H, 2048 + WIDTH)
    shapes["image_feature_extractor.obj_downsample.1.bias"] = (H,)
    return {
        name: 0.15 * torch.randn(shape) + (len(shape) == 1 and name.endswith("weight"))
        for name, shape in shapes.items()
    }


@pytest.fixture
def build(bert, features, tmp_path):
    def from_release(tensors, head="classifier", file=features[0]):
        stored = {"state_dict": {f"module.{name}": each for name, each in tensors.items()}, "optimizer": {"state": {}}}
        torch.save(stored, tmp_path / "prec.model")
        return zoo.build(f"features(path={file})+vlbert(model={bert[0]},weights={tmp_path / 'prec.model'})+none+{head}")

    return from_release


class Plain:
    """One question and its photo, with no padding, in float64."""

    def __init__(self, tensors):
        self.tensors = {name: tensor.double() for name, tensor in tensors.items()}

    def linear(self, name, x):
        return x @ self.tensors[f"{name}.weight"].T + self.tensors[f"{name}.bias"]

    def norm(self, name, x):
        return F.layer_norm(x, [H], self.tensors[f"{name}.weight"], self.tensors[f"{name}.bias"], eps=1e-12)

    def rows(self, name, places):
        return self.tensors[f"{name}.weight"][places]

    def embed(self, ids, features, boxes):
        features = torch.cat([features.mean(0, keepdim=True), features]).double()
        left, top, right, bottom = torch.cat([torch.tensor([[0, 0, 1, 1]]), boxes]).double().T
        rates, waves = 1000 ** (torch.arange(256).double() / 256), []
        for value in ((left + right) / 2, (top + bottom) / 2, right - left, bottom - top):
            waves += [(100 * value[:, None] / rates).sin(), (100 * value[:, None] / rates).cos()]
        objects = self.linear("image_feature_extractor.obj_downsample.1", torch.cat([*waves, features], dim=1)).relu()
        words = self.rows("vlbert.word_embeddings", ids) + self.norm("vlbert.visual_ln_text", objects[0])
        regions = self.rows("object_linguistic_embeddings", 0) + self.norm("vlbert.visual_ln_object", objects)
        n, k = len(ids), len(objects)
        x = torch.cat([words, regions, self.rows("vlbert.end_embedding", [0])])
        x += self.rows("vlbert.token_type_embeddings", [0] * (n - 2) + [1, 1] + [2] * (k + 1))
        x += self.rows("vlbert.position_embeddings", [*range(n), *[n] * k, n + 1])
        return self.norm("vlbert.embedding_LayerNorm", x)

    def read(self, x):
        """The last layer's states, and its attention as a mean over the heads."""
        for layer in ("vlbert.encoder.layer.0", "vlbert.encoder.layer.1"):
            q, k, v = (
                self.linear(f"{layer}.attention.self.{each}", x).view(len(x), HEADS, -1).transpose(0, 1)
                for each in ("query", "key", "value")
            )
            attention = (q @ k.mT / (H / HEADS) ** 0.5).softmax(-1)
            found = self.linear(f"{layer}.attention.output.dense", (attention @ v).transpose(0, 1).flatten(1))
            x = self.norm(f"{layer}.attention.output.LayerNorm", x + found)
            inner = F.gelu(self.linear(f"{layer}.intermediate.dense", x))
            x = self.norm(f"{layer}.output.LayerNorm", x + self.linear(f"{layer}.output.dense", inner))
        return x, attention.mean(0)


def test_a_released_file_gives_the_papers_equations(build, tensors, bert, features):
    text, plain = context_of(build(tensors), examples()).text, Plain(tensors)
    for row, example in enumerate(examples()):
        ids = token_ids(bert[0], example.question)[0].tolist() + BLANK
        states, attention = (each.float() for each in plain.read(plain.embed(ids, *features[1][example.photo.id])))
        n, words, real = len(ids), text.mask[row], text.regions.mask[row]
        looked = attention[:n, n + 1 : -1]
        ours = text.states[row, words], text.pooled[row], text.regions.features[row, real]
        torch.testing.assert_close(ours, (states[:n], states[n - 2], states[n + 1 : -1]), atol=1e-4, rtol=0)
        torch.testing.assert_close(text.attention[row, words][:, real], F.normalize(looked, p=1), atol=1e-4, rtol=0)


def test_it_writes_with_the_releases_masked_language_head(build, tensors):
    model = build(tensors, "genhead")
    assert model.head.output.weight.equal(tensors["vlbert.word_embeddings.weight"])
    assert model.head.output.bias.equal(tensors[f"{HEAD}.bias"])
    assert model.text.transform.dense.weight.equal(tensors[f"{HEAD}.transform.dense.weight"])


@pytest.mark.parametrize(
    ("lacking", "head", "message"),
    [
        ("vlbert.encoder.layer.1.output", "classifier", r"VL-BERT, under vlbert\.encoder.*Missing"),
        ("image_feature_extractor", "classifier", "VL-BERT, under image_feature_extractor"),
        (HEAD, "genhead", "masked-LM head, which writing answers needs"),
    ],
)
def test_a_file_that_lacks_weights_is_refused(build, tensors, lacking, head, message):
    with pytest.raises(zoo.ZooError, match=message):
        build({name: tensor for name, tensor in tensors.items() if not name.startswith(lacking)}, head)


def test_a_release_warns_of_other_regions(bert, tensors, tmp_path):
    torch.save(tensors, tmp_path / "prec.model")
    name = f"resnet18(pretrained=false)+vlbert(model={bert[0]},weights={tmp_path / 'prec.model'})+none+classifier"
    with pytest.warns(zoo.ZooWarning, match="VL-BERT was pretrained on bottom-up.*width 512.*starts afresh"):
        text = zoo.build(name).text
    new = set(text.parameters()) - set(text.pretrained_parameters())
    assert {weight.shape for weight in new} == {(H, 2048 + 512), (H,)}


def test_from_bert_it_has_berts_weights_and_ignores_the_photo_until_it_learns(bert, features):
    folder, network = bert
    model = zoo.build(f"features(path={features[0]})+vlbert(model={folder})+none+classifier")
    ours = model.text.network.state_dict()
    assert all(ours[name][: len(tensor)].equal(tensor) for name, tensor in network.bert.state_dict().items())

    def pooled(photo):
        question = model.collate(examples("a")).question
        regions = zoo.Regions.pad(*([each[:3]] for each in features[1][photo]))
        return model.text(question, regions, zoo.Wants()).pooled

    assert pooled("a").equal(pooled("b"))
    pooled("a")[0, 0].backward()
    torch.optim.SGD(model.parameters(), lr=0.1).step()
    assert (pooled("a") - pooled("b")).abs().max() > 1e-4


def test_each_word_has_its_attention_over_the_regions(build, tensors, features):
    model = build(tensors)
    model.prepare(zoo.Dataset(examples()))
    attention = model.ask("b.jpg", "Is it cats?").attention
    assert attention.labels == ("Is", "it", "cats?")
    assert_close(torch.tensor(attention.boxes), features[1]["b"][1])
    tokens = context_of(model, examples("acb")).text.attention[2]  # [CLS] is it cat ##s ? [SEP] [MASK] [SEP]
    assert_close(torch.tensor(attention.weights), torch.stack([tokens[1], tokens[2], tokens[3:6].mean(0)]))


def test_parameter_count_is_the_papers(tmp_path, cli):
    save_features(tmp_path / "regions.tsv", width=2048)
    text = f"vlbert(model={save_config(tmp_path, transformers.BertConfig())})"
    name = f"features(path={tmp_path / 'regions.tsv'})+{text}+none+classifier"
    assert parameter_counts(cli, name)["text"] == 112_043_520
