"""Chat formats whose model reasons in a <think> block before it answers."""

from typing import Annotated, Any

from pydantic import Field

import zoo

OPEN, CLOSE = "<think>", "</think>"
ENDING = f"\n{CLOSE}\n\n"
Thinking = Annotated[
    bool, Field(description="Let a reasoning model think first. The answer is what follows its </think>.")
]
Verbatim = Annotated[
    bool, Field(description="Leave any <think> block as the chat format has it, and tokenise each answer on its own.")
]


def is_open(prompt: str) -> bool:
    """Tell whether the model would go on inside the block."""
    return prompt.rstrip().endswith(OPEN)


def settled(prompt: str, thinking: bool) -> str:
    """End a prompt inside the block or outside it. Some formats ignore `enable_thinking`, or let the model open it."""
    if thinking == is_open(prompt):
        return prompt
    return f"{prompt}{OPEN}\n" if thinking else prompt + ENDING


def chat_format(owner: Any, turn: dict[str, Any], spec: Any) -> Any:
    """Return a tokenizer's or a processor's chat template, rewritten to think or not as `spec` asks."""
    template = owner.chat_template
    if spec.verbatim:
        return template
    usual = template.get("default", "") if isinstance(template, dict) else template or ""

    def prompt(template: Any) -> str:
        return str(
            owner.apply_chat_template([turn], chat_template=template, tokenize=False, add_generation_prompt=True)
        )

    chosen = f"{{% set enable_thinking = {str(spec.thinking).lower()} %}}{usual}"
    if spec.thinking and (OPEN not in usual or prompt(chosen).rstrip().endswith(CLOSE)):
        raise zoo.ZooError(f"The chat format of {spec.model} has no {OPEN} block to reason in. Leave out `thinking`.")
    if not usual:
        return template
    if added := settled(plain := prompt(chosen), spec.thinking).removeprefix(plain):
        # Jinja drops one newline at a template's end, and would keep it here.
        chosen = f"{chosen.removesuffix(chr(10))}{{% if add_generation_prompt %}}{{{{ {added!r} }}}}{{% endif %}}"
    return template if prompt(chosen) == prompt(usual) else chosen
