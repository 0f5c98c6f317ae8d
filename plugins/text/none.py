"""No text model: for measuring what the photo alone gives away."""

from pydantic import Field

import zoo


class Deaf(zoo.TextModel):
    """One constant token, whatever the question."""

    traits = zoo.Traits(causal=True)
    tiny = {"dim": 24}
    exempt = {"overfit": "The examples ask two questions about each photo, and this part is there not to hear them."}

    class Spec(zoo.TextModel.Spec):
        dim: int = Field(default=512, ge=1, description="Its width, which the parts after it take on.")

    def __init__(self, spec: Spec, wiring: zoo.Wiring) -> None:
        super().__init__(spec, wiring)
        self.tokenizer = _Silence()
        self.width = spec.dim

    def forward(self, question: zoo.Tokens, regions: zoo.Regions, wants: zoo.Wants) -> zoo.Text:
        # Ones, so that a fusion that multiplies by its query passes the photo through.
        states = regions.boxes.new_ones(*question.mask.shape, self.width)
        return zoo.Text(states=states, mask=question.mask, pooled=states[:, 0], regions=regions)


class _Silence(zoo.WordTokenizer):
    def encode_question(self, question: str) -> zoo.Encoded:
        return super().encode_question("")
