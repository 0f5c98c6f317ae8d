"""Any causal language model from transformers."""

import inspect
import sys
from dataclasses import replace
from typing import Any, Self

import torch
from pydantic import Field, model_validator
from torch import Tensor, nn
from transformers import MODEL_FOR_CAUSAL_LM_MAPPING, AutoModelForCausalLM

import zoo
from zoo_plugins.bases.causal import CausalText, Prompt
from zoo_plugins.layers.dtypes import Bits, Dtype
from zoo_plugins.layers.key_values import KeyValues, cache_keyword
from zoo_plugins.layers.lora import add_adapters, revisions
from zoo_plugins.layers.stock_text import add_language_model
from zoo_plugins.loading.tiny import tiny_llama
from zoo_plugins.tokenization.templates import QUESTION, REGIONS, SAVED, Templated, usual_template
from zoo_plugins.tokenization.thinking import Thinking, Verbatim, is_open, settled

TEMPLATE = (
    f"The prompt, with {QUESTION} where the question goes, {REGIONS} where any regions do, and \\n for a new line. "
    "By default, the model's own chat format."
)


class LanguageModel(CausalText):
    """Reads the question inside a prompt template, which has a place for a connector's tokens.

    The default template is the model's chat format, or `Question: … Answer:` where it has none. A word sees only the
    photos before it. No code from the model's repository is run. A model without attention, such as Mamba, cannot write
    with genhead.
    """

    path_options = ("model",)

    class Spec(CausalText.Spec):
        model: str = Field(default="HuggingFaceTB/SmolLM2-135M-Instruct", description="A hub id or a local folder.")
        template: str | None = Field(default=None, description=TEMPLATE)
        regions: bool = Field(
            default=False,
            description="Read the regions through a projection of its own, beside a fusion that is no connector. "
            f"A template with {REGIONS} implies it.",
        )
        markers: bool = Field(
            default=True, description="Put two line breaks before a connector's tokens, where Idefics3 has its markers."
        )
        dtype: Dtype = "float32"
        bits: Bits = None
        thinking: Thinking = False
        verbatim: Verbatim = False

        @model_validator(mode="after")
        def _has_its_slots(self) -> Self:
            if self.template is None:
                return self
            if self.template.count(QUESTION) != 1 or self.template.count(REGIONS) > 1:
                raise ValueError(f"A template has {QUESTION} once, and {REGIONS} at most once")
            if self.regions and REGIONS not in self.template:
                raise ValueError(f"The template needs {REGIONS} to say where the regions go, or else regions=false")
            return self

    tokenizer: Templated
    tokenizer_class = Templated

    @classmethod
    def traits_of(cls, spec: Any) -> zoo.Traits:
        placed = REGIONS in (spec.template or "")
        takes_tokens = not spec.regions and (placed or spec.template is None)
        return replace(cls.traits, reads_regions=spec.regions or placed, takes_tokens=takes_tokens)

    def __init__(self, spec: Spec, wiring: zoo.Wiring) -> None:
        super().__init__(spec, wiring)
        checkpoint = zoo.Checkpoint(spec.model, wiring)
        self.network = self.load_network(checkpoint)
        body, config = self.network.base_model, self.network.config.get_text_config()
        # A model without attention, such as Mamba, takes a cache too, but goes on wrongly from a padded batch.
        caches = cache_keyword(body.__class__) in inspect.signature(body.forward).parameters
        if wiring.continued and not (caches and hasattr(config, "num_attention_heads")):
            raise zoo.ZooError(f"{spec.model} keeps no key-value cache to write an answer with. Choose another head.")
        tokenizer = checkpoint.tokenizer(eos_token="<|end|>")
        template = self._template(checkpoint, tokenizer)
        positions = getattr(config, "max_position_embeddings", None) or sys.maxsize
        self.tokenizer = self.tokenizer_class(
            tokenizer, template, self, positions=positions, marks=wiring.connected and spec.markers
        )
        self.width, self.depth = self.output_layer().in_features, config.num_hidden_layers
        self.freeze_unread_output()
        self.token_width = self.network.get_input_embeddings().embedding_dim
        self.bridge = self.make_bridge(self.token_width) if self.reads_photo and not wiring.connected else None
        add_adapters(self.network, spec.lora)
        self.revision, self.base_revision = revisions(
            checkpoint, spec.lora, whole=not isinstance(self.bridge, nn.Linear)
        )

    def load_network(self, checkpoint: zoo.Checkpoint) -> Any:
        config = checkpoint.config(tiny_llama())
        if type(config) not in MODEL_FOR_CAUSAL_LM_MAPPING or config.is_encoder_decoder:
            raise zoo.ZooError(f"{checkpoint.source} is a {config.model_type} model, not a causal language model.")
        if not getattr(config, "is_decoder", True) and any("MaskedLM" in name for name in config.architectures or ()):
            raise zoo.ZooError(
                f"{checkpoint.source} is a masked language model, not a causal one. Try bert(model=...)."
            )
        if self.spec.bits and getattr(config, "quantization_config", None):
            raise zoo.ZooError(f"{checkpoint.source} is quantised already. Give `bits` the original.")
        dtype = getattr(torch, self.spec.dtype)
        return checkpoint.large_network(AutoModelForCausalLM, config, dtype=dtype, bits=self.spec.bits)

    def usual_template(self, tokenizer: Any) -> str:
        return usual_template(tokenizer, self.spec, photo=self.reads_photo)

    def make_bridge(self, width: int) -> nn.Module:
        return nn.Linear(self.wiring.region_width, width)

    def photo_tokens(self, regions: zoo.Regions) -> Tensor:
        return regions.features if self.bridge is None else regions.project(self.bridge)

    @classmethod
    def layouts_of(cls, spec: Any) -> zoo.Layouts:
        template = (spec.template or "").replace("\\n", "\n")
        plain = {"regions": False, "standardise": False}
        # Idefics3's markers stand for the line breaks before and after a photo that precedes the question.
        marked = f"{REGIONS}\n" in template.partition(QUESTION)[0]
        return {
            "llava": plain | {"template": spec.template if REGIONS in template else None},
            "idefics3": plain | {"template": spec.template if marked else None, "markers": True},
        }

    def add_to(self, stock: zoo.StockModel) -> None:
        table = self.network.get_input_embeddings().weight
        add_language_model(stock, self, table, self.tokenizer.template, self.tokenizer.marks)

    def _template(self, checkpoint: zoo.Checkpoint, tokenizer: Any) -> str:
        spec = self.spec
        if spec.template is None and self.wiring.folder is not None:
            saved = checkpoint.file(SAVED).read_bytes().decode()
            # With `start_from`, the options may ask for another prompt than the run's.
            if (REGIONS in saved) == self.reads_photo and (spec.verbatim or is_open(saved) == spec.thinking):
                return saved
        template: str = spec.template.replace("\\n", "\n") if spec.template else self.usual_template(tokenizer)
        return template if spec.verbatim else settled(template, spec.thinking)

    def _read_to_continue(self, prompt: Prompt, wants: zoo.Wants) -> tuple[Any, KeyValues]:
        # Padding goes in front: between prompt and answer, it would fill a sliding window or a recurrent state.
        body = self.network.base_model
        self.require_room(prompt.mask)
        size = prompt.mask.shape[1]
        places, lengths = torch.arange(size, device=prompt.mask.device), prompt.mask.sum(1, keepdim=True)
        there, back = (places + lengths) % size, ((places - lengths) % size)[..., None]
        mask = prompt.mask.gather(1, there)
        output = body(
            inputs_embeds=prompt.embeddings.take_along_dim(there[..., None], dim=1),
            attention_mask=mask,
            position_ids=there * mask,
            use_cache=True,
            output_hidden_states=wants.layers > 0,
        )
        output.last_hidden_state = output.last_hidden_state.take_along_dim(back, dim=1)
        if wants.layers:
            output.hidden_states = [layer.take_along_dim(back, dim=1) for layer in output.hidden_states]
        return output, KeyValues.of(body, output, mask)
