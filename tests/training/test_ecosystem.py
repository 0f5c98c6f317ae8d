"""Other libraries' training loops take the zoo's batches and losses as they are."""

import lightning
import pytest
import torch
from accelerate.state import AcceleratorState
from stored.surface import colours
from torch.utils.data import DataLoader
from transformers import Trainer, TrainingArguments

import zoo

DATA = colours(8)


@pytest.fixture(params=["resnet18+gpt2+coattn+genhead", "vit(frozen=false)+gru+stacked+classifier"])
def model(request):
    torch.manual_seed(0)
    model = zoo.build(request.param, tiny=True, device="cpu")
    model.prepare(DATA)
    yield model
    AcceleratorState._reset_state(reset_partial_state=True)  # Trainer leaves its precision set for the process


def loss_of(model):
    return model.eval()(model.collate(DATA)).loss.item()


@pytest.mark.parametrize("bf16", [False, True])
def test_transformers_trainer_trains_evaluates_and_checkpoints(model, bf16, tmp_path):
    before = loss_of(model)
    sizes = {"per_device_train_batch_size": 4, "gradient_accumulation_steps": 2, "per_device_eval_batch_size": 16}
    arguments = TrainingArguments(
        tmp_path, max_steps=10, learning_rate=0.02, use_cpu=True, bf16=bf16, report_to="none", **sizes
    )
    trainer = Trainer(model, arguments, train_dataset=DATA, eval_dataset=DATA, data_collator=model.collate)
    assert before > trainer.train().training_loss > loss_of(model)
    assert trainer.evaluate()["eval_loss"] == pytest.approx(loss_of(model), rel=0.02)
    assert model.trained and loss_of(model) < 0.9 * before
    assert (tmp_path / "checkpoint-10" / "model.safetensors").exists()


@pytest.mark.filterwarnings("ignore:.*does not have many workers", "ignore:.*in eval mode")
def test_lightning_trains(model):
    class Module(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.model = model.train()

        def training_step(self, batch):
            return self.model(batch)

        def configure_optimizers(self):
            return torch.optim.AdamW(self.parameters(), 0.02)

    before = loss_of(model)
    quiet = {"logger": False, "enable_checkpointing": False, "enable_progress_bar": False}
    trainer = lightning.Trainer(max_epochs=5, accelerator="cpu", **quiet)
    trainer.fit(Module(), DataLoader(DATA, batch_size=8, collate_fn=model.collate))
    assert loss_of(model) < 0.9 * before


def test_a_loaders_worker_makes_the_batch_that_the_main_process_does(model):
    (batch,) = DataLoader(DATA, batch_size=len(DATA), collate_fn=model.collate, num_workers=1)
    assert model(batch).loss.item() == pytest.approx(loss_of(model))
