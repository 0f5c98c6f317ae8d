"""The `lxmert-vqa` recipe, on a local folder in the released layout."""

import json

import pytest
import torch
import transformers
from small_releases import (
    examples,
    parameter_counts,
    read_real_features,
    save_config,
    save_features,
    save_lxmert,
    token_ids,
)

import zoo

pytestmark = pytest.mark.filterwarnings("error::zoo.ZooWarning")

LABELS = ["net", "yes", "2"]


def recipe(folder, features=None, answers=None):
    features, answers = features or folder / "regions.tsv", answers or folder / "answers.json"
    return f"lxmert-vqa(model={folder},features={features},answers={answers})"


@pytest.fixture
def release(tmp_path):
    (tmp_path / "answers.json").write_text(json.dumps(LABELS))
    return save_lxmert(tmp_path, transformers.LxmertForQuestionAnswering), save_features(tmp_path / "regions.tsv")


@torch.no_grad()
def assert_agrees(model, folder, network, regions, labels=LABELS):
    rows = examples(regions)
    answers = model.ask_many([(example.photo, example.question) for example in rows], top=3)
    for example, answer in zip(rows, answers, strict=True):
        features, boxes = regions[example.photo.id]
        logits = network(token_ids(folder, example.question), features[None], boxes[None]).question_answering_score
        best = logits[0].sigmoid().topk(3)
        ranked = [(answer.text, answer.confidence), *answer.alternatives]
        assert [text for text, _ in ranked] == [labels[place] for place in best.indices]
        assert [confidence for _, confidence in ranked] == pytest.approx(best.values.tolist(), abs=1e-5)


def test_it_agrees_with_transformers_and_survives_saving(release, tmp_path):
    model = zoo.load(recipe(tmp_path))
    assert_agrees(model, tmp_path, *release)
    model.save(tmp_path / "saved")
    for name in ("pytorch_model.bin", "answers.json"):
        (tmp_path / name).unlink()
    assert_agrees(zoo.load(tmp_path / "saved"), tmp_path, *release)


def test_it_agrees_on_the_real_features_and_answer_list(shared, tmp_path):
    features, answers = shared / "formats" / "train2014_obj36.tsv", shared / "formats" / "trainval_label2ans.json"
    network = save_lxmert(tmp_path, transformers.LxmertForQuestionAnswering, width=2048, answers=3129)
    model, labels = zoo.load(recipe(tmp_path, features, answers)), json.loads(answers.read_text())
    assert model.answers == labels
    assert_agrees(model, tmp_path, network, read_real_features(features), labels)


def test_the_list_may_map_answers_to_rows(release, tmp_path):
    (tmp_path / "answers.json").write_text('{"2": 2, "net": 0, "yes": 1}')
    assert zoo.load(recipe(tmp_path)).answers == LABELS


def test_the_command_line_asks_it(release, tmp_path, cli):
    status, output, _ = cli("ask", recipe(tmp_path), "b.jpg", "Why?", "--json")
    expected = zoo.load(recipe(tmp_path)).ask("b.jpg", "Why?")
    assert not status and json.loads(output)[0]["confidence"] == pytest.approx(expected.confidence)


def test_new_answers_join_the_released_ones(release, tmp_path):
    model, rows = zoo.load(recipe(tmp_path)), examples(answer="cat")
    before = model.head.scores(model.context(model.collate(rows)))
    model.prepare(zoo.Dataset(rows))
    assert model.answers == [*LABELS, "cat"]
    torch.testing.assert_close(model.head.scores(model.context(model.collate(rows)))[:, :3], before)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('["yes", "no"]', "scores 3 answers, and .* lists 2"),
        ("yes\nno", "Cannot read the answer list"),
        ("[1, 2, 3]", "is not an answer list"),
        ('{"yes": 0, "no": 1, "net": 5}', "is not an answer list"),
    ],
)
def test_a_wrong_answer_list_is_refused(release, tmp_path, content, message):
    (tmp_path / "answers.json").write_text(content)
    with pytest.raises(zoo.ZooError, match=message):
        zoo.load(recipe(tmp_path))


def test_the_recipe_says_what_it_needs():
    with pytest.raises(zoo.ZooError, match=r"lxmert-vqa\(answers=\.\.\.,features=\.\.\.\)"):
        zoo.load("lxmert-vqa")


def test_a_release_without_the_classifier_is_refused(release, tmp_path):
    save_lxmert(tmp_path, transformers.LxmertModel)
    with pytest.raises(zoo.ZooError, match=r"lacks 6 of the weights.*answer_head"):
        zoo.load(recipe(tmp_path))


def test_parameter_count_is_the_papers(tmp_path, cli):
    save_features(save_config(tmp_path, transformers.LxmertConfig(num_qa_labels=3129)) / "regions.tsv", width=2048)
    (tmp_path / "answers.json").write_text(json.dumps([str(number) for number in range(3129)]))
    assert parameter_counts(cli, recipe(tmp_path))["all"] == 213_930_297
