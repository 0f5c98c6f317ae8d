"""What text models that only encode have in common."""

from abc import abstractmethod
from collections.abc import Iterable
from pathlib import Path
from typing import Any, ClassVar

from torch import Tensor, nn

import zoo
from zoo_plugins.bases.adaptable import AdaptableText
from zoo_plugins.layers.lora import add_adapters, base_parameters, revisions
from zoo_plugins.tokenization.subwords import Subwords


class EncoderText(AdaptableText):
    """A transformers encoder, which reads the question between the special tokens that its tokenizer adds."""

    tokenizer: Subwords
    tokenizer_class: ClassVar[Any] = None
    """In place of the one that the checkpoint names."""

    def build(self, checkpoint: zoo.Checkpoint, config: Any, network: Any, positions: int) -> None:
        """`config` is the checkpoint's whole configuration."""
        self.config, self.network = config, network
        tokenizer = checkpoint.tokenizer(self.tokenizer_class, bos_token="<s>", eos_token="</s>")
        before, after = ([256], [257]) if self.wiring.tiny else _around_a_text(tokenizer)
        self.tokenizer = Subwords(
            tokenizer, before=before, after=after, stops=(), limit=self.spec.limit, positions=positions, continued=False
        )
        self.width, self.depth = network.config.hidden_size, network.config.num_hidden_layers
        add_adapters(network, self.spec.lora)
        self.revision, self.base_revision = revisions(checkpoint, self.spec.lora)

    @abstractmethod
    def read(self, question: zoo.Tokens, **options: Any) -> tuple[Any, Tensor]:
        """The network's output, and the pooled vector."""

    def forward(self, question: zoo.Tokens, regions: zoo.Regions, wants: zoo.Wants) -> zoo.Text:
        output, pooled = self.read(question, output_hidden_states=wants.layers > 0)
        length, layers = question.mask.shape[1], output.hidden_states[-wants.layers :] if wants.layers else ()
        return zoo.Text(
            states=output.last_hidden_state[:, :length],
            mask=question.mask,
            pooled=pooled,
            regions=regions,
            layers=tuple(zoo.Memory(states=states[:, :length], mask=question.mask) for states in layers),
        )

    def pretrained_parameters(self) -> Iterable[nn.Parameter]:
        return base_parameters(self.network)

    def save(self, folder: Path) -> None:
        super().save(folder)
        self.config.save_pretrained(folder)


def _around_a_text(tokenizer: Any) -> tuple[list[int], list[int]]:
    whole, bare = tokenizer.encode("a"), tokenizer.encode("a", add_special_tokens=False)
    if not bare or bare[0] in tokenizer.all_special_ids:  # what transformers makes of a folder with no vocabulary
        raise zoo.ZooError(f"{tokenizer.name_or_path} has no tokenizer. Put its tokenizer.json there.")
    start = whole.index(bare[0])
    return whole[:start], whole[start + len(bare) :]
