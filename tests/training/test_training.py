import json
from dataclasses import replace

import pytest
import torch
from faults import write_task
from torch.nn.utils import parameters_to_vector
from torch.optim.optimizer import register_optimizer_step_pre_hook

import zoo
from zoo.training.loop import epoch_count
from zoo.training.settings import Settings

WRITER, PICKER = "resnet18+gpt2+coattn+genhead", "resnet18+gru+stacked+classifier"


def weights(model):
    return {name: tensor.clone() for name, tensor in model.state_dict().items()}


@pytest.mark.parametrize("name", [WRITER, "resnet18+gpt2+coattn+genhead(tied=true)", PICKER])
@pytest.mark.filterwarnings("ignore:.*in the training data too")
def test_eight_rows_are_learned_exactly_and_the_answers_then_stop(name, task):
    rows = zoo.read(task)[:8]
    model = zoo.build(name, tiny=True)
    model.prepare(rows)
    batch, optimiser = model.collate(rows), torch.optim.Adam(model.parameters(), 5e-3)
    for _ in range(250):
        optimiser.zero_grad()
        model.train()(batch).loss.backward()
        optimiser.step()
    answers = model.ask_many([(row.photo, row.question) for row in rows])
    assert [answer.text for answer in answers] == [row.answer for row in rows]


def test_a_run_leaves_its_models_log_and_plot(task, tmp_path, cli):
    status, out, _ = cli("train", PICKER, "--train", task, "--out", tmp_path / "run", "--tiny", "--epochs", 3, "--json")
    result = json.loads(out)
    assert status == 0 and len(result["history"]) == 3
    assert result["metrics"] == result["history"][result["best_epoch"] - 1]["metrics"]
    names = {path.name for path in (tmp_path / "run").iterdir() if not path.name.startswith(".")}
    assert names == {"best", "last", "loss.png", "metrics.jsonl", "run.json"}
    lines = [json.loads(line) for line in (tmp_path / "run" / "metrics.jsonl").read_text().splitlines()]
    assert [line for line in lines if "metrics" in line] == result["history"]


def scripted(monkeypatch, scores):
    """Have validation give these scores in turn, each ± 5. Returns the weights that each epoch had."""
    states, scores = [], iter(scores)

    def validate(validation):
        states.append(weights(validation.model))
        score = next(scores)
        return {"metrics": {"accuracy": score}, "interval": [score - 5, score + 5]}

    monkeypatch.setattr("zoo.training.validation.Validation.__call__", validate)
    return states


@pytest.mark.parametrize("minutes", [0, 10])  # every epoch is written, or the best waits in memory
@pytest.mark.parametrize(
    ("scores", "kept"),
    [
        ([10, 90, 20, 10], 2),  # it stops after two epochs that are clearly worse
        ([10, 90, 86, 20, 10], 3),
        ([50, 60, 57, 56, 58, 56], 6),  # noise stops nothing, and the last epoch is kept
        ([50, 60, 40, 58, 56, 40], 5),
    ],
)
def test_a_run_keeps_the_latest_epoch_that_is_not_clearly_worse(task, tmp_path, monkeypatch, scores, kept, minutes):
    states, settings = scripted(monkeypatch, scores), {"checkpoint_minutes": minutes}
    run = zoo.train(PICKER, task, tiny=True, epochs=6, patience=2, out=tmp_path / "run", **settings)
    assert (len(run.history), run.best_epoch, run.metrics["accuracy"]) == (len(scores), kept, scores[kept - 1])
    for model, epoch in ((run.model, kept), (zoo.load(run.folder), kept), (zoo.load(run.folder / "last"), len(scores))):
        torch.testing.assert_close(weights(model), states[epoch - 1], rtol=0, atol=0)
    assert len({state["head.output.weight"].sum().item() for state in states}) == len(scores)


def test_a_refit_learns_the_held_out_rows_too(task, tmp_path):
    rows = [replace(row, answers=(row.photo.id,)) for row in zoo.read(task)]
    plain = zoo.train(PICKER, rows, tiny=True, epochs=2)
    run = zoo.train(PICKER, rows, tiny=True, epochs=2, refit=True, out=tmp_path / "run")
    assert (len(plain.model.answers), len(run.model.answers)) == (11, 12)
    assert run.metrics == plain.metrics and len(run.history) == plain.best_epoch
    torch.testing.assert_close(weights(zoo.load(run.folder / "selection")), weights(plain.model), rtol=0, atol=0)
    again = zoo.train(PICKER, rows, tiny=True, epochs=2, refit=True, out=run.folder)
    torch.testing.assert_close(weights(again.model), weights(run.model), rtol=0, atol=0)
    with pytest.raises(zoo.ZooError, match="refit was true and is now false"):
        zoo.train(PICKER, rows, tiny=True, epochs=2, out=run.folder)


def test_validation_photos_that_were_trained_on_get_a_warning(task):
    val = [{"image": str(task.with_name("task-0.png")), "question": "What colour?", "answer": "mauve"}]
    with pytest.warns(zoo.ZooWarning, match="1 validation photos are in the training data"):
        zoo.train(PICKER, task, val=val, tiny=True, epochs=1)


@pytest.mark.parametrize(
    ("settings", "shares"),
    [
        ({"schedule": "linear", "warmup": 3}, [1 / 3, 2 / 3, 1, 1, 2 / 3, 1 / 3]),
        ({"schedule": "linear", "warmup": 0.2}, [1, 1, 0.8, 0.6, 0.4, 0.2]),
        ({"schedule": "cosine", "warmup": 2}, [0.5, 1, 1, 0.853553, 0.5, 0.146447]),
        ({"schedule": "constant", "warmup": 0}, [1] * 6),
        ({"schedule": "exponential", "warmup": 2, "half_life": 1}, [0.5, 1, 1, 0.5, 0.25, 0.125]),
        ({"schedule": "cosine", "warmup": 12}, [step / 12 for step in range(1, 7)]),
    ],
)
def test_each_step_has_the_learning_rate_of_its_schedule(task, tmp_path, settings, shares):
    rates = []
    with register_optimizer_step_pre_hook(lambda optimiser, *_: rates.append(optimiser.param_groups[0]["lr"])):
        zoo.train(PICKER, task, tiny=True, epochs=1, batch_size=4, lr=0.01, out=tmp_path / "run", **settings)
    assert rates == pytest.approx([0.01 * share for share in shares], rel=1e-5)
    lines = map(json.loads, (tmp_path / "run" / "metrics.jsonl").read_text().splitlines())
    assert [line["lr"] for line in lines if "lr" in line] == rates


def test_clipping_bounds_the_norm_of_the_whole_gradient(task):
    def step_length(clip):
        torch.manual_seed(0)
        model = zoo.build(WRITER, tiny=True)
        before = parameters_to_vector(model.parameters()).detach()
        zoo.train(model, task, epochs=1, optimizer="sgd", lr=1, warmup=0, weight_decay=0, clip=clip)
        return float((parameters_to_vector(model.parameters()).detach() - before).norm())

    assert step_length(0.05) == pytest.approx(0.05, rel=1e-3)
    assert step_length(1000) == pytest.approx(step_length(None)) != pytest.approx(0.05, rel=0.5)


def test_accumulated_batches_give_the_step_of_one_batch(task):
    def trained(**settings):
        return zoo.train(WRITER, task, tiny=True, epochs=1, optimizer="sgd", lr=0.1, clip=None, **settings).model

    whole, split, other = trained(batch_size=22), trained(batch_size=1, accumulate=22), trained(batch_size=11)
    torch.testing.assert_close(weights(split), weights(whole), atol=1e-6, rtol=1e-5)
    assert not torch.allclose(other.head.output.weight, whole.head.output.weight, atol=1e-4)


def test_frozen_slots_and_their_statistics_do_not_move(task):
    model = zoo.build(WRITER, tiny=True)
    before = weights(model)
    zoo.train(model, task, epochs=1, batch_size=4, freeze="text")
    moved = {name.partition(".")[0] for name, tensor in weights(model).items() if not torch.equal(tensor, before[name])}
    assert moved == {"fusion", "head"}
    assert all(weight.requires_grad for weight in model.text.parameters())


def test_pretrained_weights_and_copies_of_them_have_their_own_rate(task):
    model = zoo.build(WRITER, tiny=True)
    model.inherited.add("text")
    before = weights(model)
    zoo.train(model, task, epochs=1, warmup=0, weight_decay=0, lr=1e-2, pretrained_lr=1e-4)
    steps = {name: (tensor - before[name]).abs() for name, tensor in weights(model).items()}
    copied, new = steps["head.output.weight"].chunk(2, dim=1)
    # Adam's first step is as large as the rate.
    assert float(new.max()) == pytest.approx(1e-2, rel=0.01)
    assert float(copied.max()) == pytest.approx(1e-4, rel=0.01)
    assert float(steps["text.network.transformer.ln_f.weight"].max()) == pytest.approx(1e-4, rel=0.01)


@pytest.mark.parametrize(("name", "precision"), [(WRITER, "bf16"), (WRITER, "fp16"), ("fit-resnet18", "bf16")])
def test_half_precision_with_padding_learns_as_full_precision_does(task, name, precision):
    def losses(precision):
        run = zoo.train(name, task, tiny=True, epochs=4, batch_size=22, lr=0.01, precision=precision)
        return [epoch["loss"] for epoch in run.history]

    half, full = losses(precision), losses("fp32")
    assert half != full and half == pytest.approx(full, rel=0.05) and half[-1] < 0.8 * half[0]


def test_a_long_question_is_cut_and_counted_and_its_answer_is_not(task, tmp_path):
    with pytest.warns(zoo.ZooWarning, match="12 of 24 questions were cut"):
        model = zoo.train("none+gpt2(limit=12)+none+genhead", task, tiny=True, epochs=1, out=tmp_path / "run").model
    assert json.loads((tmp_path / "run" / "run.json").read_text())["questions_cut"] == 12
    assert model(model.collate(zoo.read(task)[1:2])).counts.tolist() == [len(" a red square") + 1]


def test_a_loss_that_is_not_finite_names_its_rows_and_keeps_the_checkpoint(faulty, task, tmp_path):
    with pytest.raises(zoo.ZooError, match=r"diverged at step 2: the loss is not finite for row \d+"):
        zoo.train("counted+gru+faulty(how=nan)+classifier", task, tiny=True, epochs=3, out=tmp_path / "run")
    assert all(weight.isfinite().all() for weight in zoo.load(tmp_path / "run").parameters())


def test_a_batch_that_does_not_fit_gets_advice_that_works_in_the_same_folder(faulty, task, tmp_path):
    options = {"tiny": True, "epochs": 1, "out": tmp_path / "run"}
    with pytest.raises(zoo.ZooError, match=r"batch_size=8\. The same steps fit with batch_size=2 and accumulate=4"):
        zoo.train("counted+gru+faulty(how=memory)+classifier", task, batch_size=8, **options)
    assert zoo.train("counted+gru+faulty(how=memory)+classifier", task, batch_size=2, accumulate=4, **options).history


def test_a_trained_model_learns_new_answers_and_keeps_its_old_ones(task, tmp_path):
    first = zoo.train(PICKER, task, tiny=True, epochs=1, out=tmp_path / "first").model.answers
    more = write_task(tmp_path, name="more.csv", shade=1)
    more.write_text(more.read_text().replace("red", "crimson"))
    second = zoo.train(tmp_path / "first", more, epochs=1).model.answers
    assert second[: len(first)] == first and "crimson" in second[len(first) :]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--set", "batchsize=3"], "Did you mean 'batch_size'"),
        (["--set", "lr"], "KEY=VALUE"),
        (["--epochs", "0"], "epochs=0"),
        (["--device", "abacus"], "Cannot use the device"),
        (["--config", "absent.yaml"], "Cannot read absent.yaml"),
    ],
)
def test_a_mistake_is_one_message_and_leaves_no_folder(task, tmp_path, cli, arguments, message):
    status, out, err = cli("train", PICKER, "--train", task, "--out", tmp_path / "run", "--tiny", *arguments)
    assert (status, out) == (2, "") and message in err and not (tmp_path / "run").exists()


def test_flags_win_over_set_and_set_over_the_file(task, tmp_path, cli):
    (tmp_path / "c.yaml").write_text("epochs: 5\nlr: 1e-4\nBatch-Size: 4\nseed: 3\n", encoding="utf-8-sig")
    flags = "--config", tmp_path / "c.yaml", "--set", "epochs=2", "--set", "seed=4", "--epochs", 1
    assert cli("train", PICKER, "--train", task, "--out", tmp_path / "run", "--tiny", *flags)[0] == 0
    stored = json.loads((tmp_path / "run" / "run.json").read_text())["identity"]["settings"]
    assert [stored[key] for key in ("epochs", "lr", "batch_size", "seed")] == [1, 1e-4, 4, 4]


@pytest.mark.parametrize(
    ("rows", "settings", "text", "epochs"),
    [
        (2_700, {}, "new", 30),
        (17_000, {}, "new", 12),
        (400_000, {}, "frozen", 10),
        (400_000, {}, "tuned", 3),
        (2_700, {}, "tuned", 19),
    ],
)
def test_the_default_epochs_follow_the_data_and_the_text_model(rows, settings, text, epochs):
    model = zoo.build(f"none+gpt2(frozen={text == 'frozen'})+none+genhead", tiny=True)
    model.inherited = set() if text == "new" else {"text"}
    assert epoch_count(model, Settings(**settings), rows) == epochs
