"""Each decoder against its equations: read whole in training, and a token at a time when it answers."""

from dataclasses import replace

import pytest
import torch
import torch.nn.functional as F
from fusion.plain import Weights, assert_same, random_text, shaken
from torch.utils.flop_counter import FlopCounterMode

import zoo

START, STOP = zoo.WordTokenizer.START, zoo.WordTokenizer.STOP
ANSWERS = ["red", "a big red dog", "a dog"]


class Case:
    """A tiny head in float64, with a padded batch of three questions and their answers."""

    def __init__(self, name):
        torch.manual_seed(0)
        model = zoo.build(f"features+{name}", tiny=True)
        model.head.prepare(zoo.Corpus(questions=[], answers=[ANSWERS]))
        self.head, self.fusion = shaken(model.head), shaken(model.fusion)
        self.text = random_text(self.head.wiring)
        question = zoo.Tokens(ids=self.text.mask.long(), mask=self.text.mask)
        self.context = zoo.Context(question=question, text=self.text, fusion=self.fusion)
        self.answers = [[*self.head.tokenizer.encode_answer(answer), STOP] for answer in ANSWERS]
        self.tokens = zoo.Tokens.pad(self.answers)

    def loss(self):
        return self.head.loss(self.context, zoo.Targets(tokens=self.tokens))

    def rows(self):
        """Each row's text without a batch or padding, a way to fuse its queries, and the tokens that it reads."""
        for row, answer in enumerate(self.answers):
            own = zoo.select_rows(self.text, torch.tensor([row]))
            text = replace(
                own,
                states=own.states[own.mask],
                pooled=own.pooled[0],
                regions=own.regions.features[own.regions.mask],
                layers=[layer.states[layer.mask] for layer in own.layers],
            )
            yield text, lambda queries, own=own: self.fusion(queries[None], own).states[0], [START, *answer[:-1]]

    def plain(self, statement):
        """Each row's logits [N,V]."""
        return [statement(Weights(self.head), *row) for row in self.rows()]

    def totals(self, logits):
        rows = zip(logits, self.answers, strict=True)
        return torch.stack([F.cross_entropy(each, torch.tensor(answer), reduction="sum") for each, answer in rows])

    def assert_follows(self, statement):
        expected, steps = self.plain(statement), [self.head.start(self.context)]
        for ids in self.tokens.ids.T[:-1]:
            steps.append(self.head.step(steps[-1].state, ids))
        stepped = torch.stack([step.logits for step in steps], dim=1)[self.tokens.mask]
        text = self.text
        inputs = [text.states, text.regions.features, *(layer.states for layer in text.layers), *self.head.parameters()]
        assert_same(stepped, torch.cat(expected), inputs)
        loss = self.loss()
        assert_same(loss.totals.double(), self.totals(expected), inputs, tolerance=1e-6)  # a loss is float32
        assert loss.counts.tolist() == [2, 5, 3]


def gru_layers(w, name, x, states):
    for layer, hidden in enumerate(states):
        states[layer] = x = w.gru_step(f"{name}.{{}}_l{layer}", x, hidden)
    return x


def gru(w, text, fuse, ids, *, double=False, guessing=False):
    states = list(w.lin("bridge", fuse(text.pooled[None])[0]).chunk(3))
    if double:
        second = [torch.zeros_like(each) for each in states]
        for word in text.states:
            gru_layers(w, "encoder", word, second)
        states = [one + other for one, other in zip(states, second, strict=True)]
    logits = []
    for token in ids:
        read = logits[-1].argmax() if guessing and logits else token
        logits.append(w.lin("output", gru_layers(w, "network", w["embedding.weight"][read], states)))
    return torch.stack(logits)


@pytest.mark.parametrize("double", [False, True])
def test_gru(double):
    Case(f"lstm(dim=10,pool=all)+coattn+gru(dim=7,double={double})").assert_follows(lambda *x: gru(*x, double=double))


def test_gru_reads_its_own_guesses_only_in_training():
    case = Case("lstm+coattn+gru(teacher_forcing=0)")
    forced, free = case.totals(case.plain(gru)), case.totals(case.plain(lambda *x: gru(*x, guessing=True)))
    assert (forced - free).abs().min() > 1e-3
    torch.testing.assert_close(case.loss().totals, forced.float())
    case.head.train()
    torch.testing.assert_close(case.loss().totals, free.float())


def test_gru_reads_the_true_token_as_often_as_its_ratio_says():
    case = Case("lstm+coattn+gru(teacher_forcing=0.8)")
    forced = case.totals(case.plain(gru))[0].float()  # a word and the stop: one draw decides this row's loss
    context = zoo.select_rows(case.context, torch.zeros(1000, dtype=torch.long))
    loss = case.head.train().loss(context, zoo.Targets(tokens=zoo.Tokens.pad(case.answers[:1] * 1000)))
    assert loss.totals.isclose(forced).float().mean().item() == pytest.approx(0.8, abs=0.05)


@pytest.mark.parametrize(("characters", "text"), [(True, "a red bed"), (False, "a red <unk>")])
def test_characters_spell_words_that_training_never_had(characters, text):
    tokenizer = Case(f"lstm+coattn+gru(characters={characters})").head.tokenizer
    ids = tokenizer.encode_answer("a red bed")
    assert (tokenizer.decode(ids), len(ids)) == (text, 9 if characters else 3)


def attnlstm(w, text, fuse, ids, maps=None):
    regions, logits = text.regions, []
    hidden, cell = (w.lin("photo", regions.mean(0)) + w.lin("question", fuse(text.pooled[None])[0])).chunk(2)
    for token in ids:
        looked = w.lin("score", (w.lin("region", regions) + w.lin("query", hidden)).relu())[:, 0].softmax(0)
        seen = w.lin("gate", hidden).sigmoid() * (looked @ regions)
        hidden, cell = w.lstm_step("network.{}", torch.cat([w["embedding.weight"][token], seen]), hidden, cell)
        logits.append(looked if maps else w.lin("output", hidden))
    return torch.stack(logits)


@pytest.mark.parametrize("fusion", ["none", "product"])
def test_attnlstm(fusion):
    Case(f"lstm(dim=10)+{fusion}+attnlstm(dim=7)").assert_follows(attnlstm)


@pytest.mark.parametrize("weight", [0, 2.5])
def test_attnlstm_adds_the_doubly_stochastic_penalty_in_training(weight):
    case = Case(f"lstm+none+attnlstm(penalty={weight})")
    maps = case.plain(lambda *x: attnlstm(*x, maps=True))
    penalties = torch.stack([len(each) * (1 - each.sum(0)).square().mean() for each in maps])
    case.head.train()
    expected = case.totals(case.plain(attnlstm)) + weight * penalties
    assert_same(case.loss().totals.double(), expected, case.head.parameters(), tolerance=1e-6)


def normed(w, name, x):
    standard = (x - x.mean(-1, keepdim=True)) / (x.var(-1, correction=0, keepdim=True) + 1e-5).sqrt()
    return standard * w[f"{name}.weight"] + w[f"{name}.bias"]


def att(w, name, x, memory, causal=False):
    queries, (keys, values) = w.lin(f"{name}.query", x), w.lin(f"{name}.key_value", memory).chunk(2, 1)
    found = []
    for q, k, v in zip(queries.chunk(3, 1), keys.chunk(3, 1), values.chunk(3, 1), strict=True):
        scores = q @ k.T / q.shape[1] ** 0.5
        found.append((scores + torch.full_like(scores, -torch.inf).triu(1) if causal else scores).softmax(1) @ v)
    return normed(w, f"{name}.norm", x + w.lin(f"{name}.output", torch.cat(found, 1)))


def transformer(w, memories, ids, meshed):
    y = w["embedding.weight"][ids]
    place, channel = torch.arange(1, len(ids) + 1.0).double()[:, None], torch.arange(y.shape[1]).double()
    angles = place / 10_000 ** (channel // 2 * 2 / y.shape[1])
    y = y + torch.where(channel % 2 == 0, angles.sin(), angles.cos())
    for layer in ("layers.0", "layers.1"):
        s = att(w, f"{layer}.own", y, y, causal=True)
        found = [att(w, f"{layer}.cross", s, memory) for memory in memories]
        if meshed:
            gates = [w.lin(f"{layer}.gates.{j}", torch.cat([s, c], 1)).sigmoid() for j, c in enumerate(found)]
            m = sum(gate * c for gate, c in zip(gates, found, strict=True)) / len(found) ** 0.5
        else:
            (m,) = found
        y = normed(w, f"{layer}.norm", m + w.lin(f"{layer}.contract", w.lin(f"{layer}.expand", m).relu()))
    return y @ w["output.weight"].T


@pytest.mark.parametrize("head", ["decoder", "meshed"])
@pytest.mark.parametrize(("text", "fusion"), [("vlbert", "none"), ("gpt2", "stacked"), ("lstm", "stacked")])
def test_transformer(text, fusion, head):
    def statement(w, row, fuse, ids):
        assert len(row.layers) == (0 if text == "lstm" else 1 if head == "decoder" else case.head.wiring.layers)
        memories = [w.lin("from_text", layer) for layer in row.layers]
        if fusion != "none":
            question = w.lin("from_fusion", fuse(row.states))
            memories = [torch.cat([memory, question]) for memory in memories] or [question]
        return transformer(w, memories, ids, meshed=head == "meshed")

    case = Case(f"{text}+{fusion}+{head}(dim=12,heads=3)")
    case.assert_follows(statement)


@pytest.mark.parametrize(("asked", "read"), [(1, 1), (2, 2), (12, 2)])
def test_meshed_reads_as_many_layers_as_it_asks_for_and_there_are(asked, read):
    model = zoo.build(f"features+gpt2+coattn+meshed(memories={asked})", tiny=True)
    example = zoo.Example(id=1, photo=zoo.Photo(id="cat"), question="What is it?")
    assert len(model.context(model.collate([example])).text.layers) == len(model.head.layers[0].gates) == read


def test_meshed_answers_with_less_work_than_projecting_its_memories_once():
    case = Case("vlbert+none+meshed(dim=48)")
    text = random_text(case.head.wiring, words=(200, 200, 200))
    with FlopCounterMode(display=False) as counter:
        step = case.head.start(replace(case.context, text=text))
        for ids in case.tokens.ids.T:
            step = case.head.step(step.state, ids)
    values = sum(layer.states.numel() for layer in text.layers)
    assert counter.get_total_flops() < len(case.head.layers) * 2 * values * (2 * 48)
