"""`Model`: a network that learns and answers, and the ways to store it."""

from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

from zoo.data.repertoire import AS_IT_STANDS
from zoo.files import PathLike, as_path
from zoo.inference.answer import Answer
from zoo.inference.calibration import calibration_for
from zoo.inference.request import as_examples
from zoo.inputs.prompts import PLAIN
from zoo.model.answering import Answering
from zoo.network.tensors import digest
from zoo.storage import hub, saving, sharing
from zoo.storage.manifest import Manifest, StoredPart


class Model(Answering):
    """Answers questions about photos with four parts: `image`, `text`, `fusion` and `head`.

    It is an `nn.Module`. Get one from `zoo.build` or `zoo.load`.
    """

    def save(self, folder: PathLike) -> Path:
        """Save the model in `folder`, from which `zoo.load` rebuilds it offline, and return that path.

        Processes that save one folder take turns, and `zoo.load` waits for a save. Files that you added stay, and so
        does README.md once you have edited it. A folder that holds other files and no model is refused.
        """
        return saving.save(self, self.manifest(), self.seen, as_path(folder))

    def export(
        self,
        folder: PathLike,
        *,
        to: Literal["onnx", "transformers"] = "onnx",
        data: Any = None,
        limit: int = 500,
        int8: bool = False,
        adapter: bool = False,
        allow_changes: int = 0,
    ) -> Path:
        """Write a folder that runs without the zoo, and return it. Its `export.json` says how it agreed with this
        model.

        The folder's example.py is run on made-up questions about rotated, transparent and 16-bit photos.
        Log-probabilities must agree to 0.01 in ONNX and 0.05 in transformers, and confidences to 0.02; in half
        precision, the last two are 0.5 and 0.2. Only a tie on a made-up photo is excused.

        ONNX gives one float32 graph from pixels and token ids to probabilities, for any batch and length, with
        tokenizer.json, preprocessing.json and answers.json. It needs the `onnx` extra.

        For transformers, the checkpoint that the model started from must still be at hand, unless it is built from a
        tower, a connector and a language model. Such a model is written in its language model's dtype.
        generation_config.json holds the greedy search that was checked, and none of the base's sampling.

        Args:
            folder: A new or empty folder, or an earlier export.
            to: "onnx" takes a classifier on a grid encoder. "transformers" takes a VLM, BLIP or ViLT, or parts that fit
                LLaVA's or Idefics3's class. Anything else is refused with the reason.
            data: Questions to compare the two on, up to `limit` of them, beside the made-up ones. They need no answers.
            int8: Write `model.int8.onnx` too, with convolutions' ranges from up to 128 questions of `data`. Its changed
                answers are reported and refuse nothing. Its probabilities depend slightly on the rest of the batch.
            adapter: For transformers: write the LoRA adapter alone, instead of merging it. It is refused if anything
                else was trained. A local base goes by its folder's name alone, so put it beside the adapter.
            allow_changes: How many of the answers that are compared may differ. More, and nothing is written.
        """
        from zoo.exporting.exporting import export

        options: dict[str, Any] = {"to": to, "data": data, "limit": limit, "int8": int8, "adapter": adapter}
        calibration = calibration_for(self.calibrations, False, self.prompt_for(choices=False))
        options |= {"prompt": self.prompt_for(choices=False), "max_tokens": self.max_tokens, "calibration": calibration}
        options |= {"allow_changes": allow_changes, "repertoire": self.repertoire.shared()}

        def ask(pairs: Any, **how: Any) -> list[Answer]:  # the check compares the networks, on any question
            return self.ask_many([replace(each, definition=AS_IT_STANDS) for each in as_examples(self, pairs)], **how)

        return export(self, as_path(folder), ask=ask, **options)

    def push_to_hub(self, repository: str, *, private: bool = True) -> str:
        """Upload the files that answering needs, with a card, and return the repository's address.

        Local paths become file names, and `seen.json` stays here. A public repository needs `private=False`.
        """
        manifest = self.manifest()
        if self.chat and self.seen:  # loading infers this prompt from seen.json
            manifest.prompt = self.prompt or PLAIN
        with sharing.shared_copy(self, manifest) as folder:
            return hub.upload(folder, repository, private=private)

    def manifest(self, stored_digest: str | None = None) -> Manifest:
        """Describe the model for storing. Give `stored_digest` if only some of its weights are stored."""
        recipe = self.blueprint.recipe
        return Manifest(
            name=self.name,
            recipe=f"{recipe.plugin}:{recipe.name}" if recipe else None,
            tiny=self.head.wiring.tiny,
            trained=self.trained,
            max_tokens=self.max_tokens,
            prompt=self.prompt,
            lettered=self.lettered,
            repertoire=self.repertoire,
            calibrations=self.calibrations,
            digest=stored_digest or digest(self),
            parts={
                slot: StoredPart.of(choice, part, pretrained=slot in self.inherited)
                for choice, (slot, part) in zip(self.blueprint, self.parts.items(), strict=True)
            },
        )
