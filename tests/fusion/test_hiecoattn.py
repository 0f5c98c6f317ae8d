import pytest
import torch


def attend(w, name, values, keys):
    shares = w.lin(f"{name}.score", keys.tanh())[:, 0].softmax(0)
    return shares @ values, shares


def alternating(w, name, words, v, guide):
    summary, _ = attend(w, f"{name}.summarise", words, w.lin(f"{name}.first", words) + guide)
    seen, looked = attend(w, f"{name}.look", v, w.lin(f"{name}.region", v) + w.lin(f"{name}.summary", summary))
    read, _ = attend(w, f"{name}.reread", words, w.lin(f"{name}.again", words) + w.lin(f"{name}.seen", seen))
    return read + seen, looked


def parallel(w, name, words, v, guide):
    word_keys, (matches, region_keys) = w.lin(f"{name}.word", words), w.lin(f"{name}.region", v).chunk(2, 1)
    affinity = (words @ matches.T).tanh()
    read, _ = attend(w, f"{name}.read", words, word_keys + affinity @ region_keys + guide)
    seen, looked = attend(w, f"{name}.look", v, region_keys + affinity.T @ word_keys + guide)
    return read + seen, looked


def phrases_of(w, words):
    def gram(index, place, offsets):
        kernel, total = w[f"phrases.{index}.weight"], w[f"phrases.{index}.bias"]
        for tap, offset in enumerate(offsets):
            if 0 <= place + offset < len(words):
                total = total + kernel[:, :, tap] @ words[place + offset]
        return total

    windows = [(0,), (-1, 0), (-1, 0, 1)]
    grams = [torch.stack([gram(n, place, window) for n, window in enumerate(windows)]) for place in range(len(words))]
    return torch.stack(grams).amax(1).tanh()


def sentence_of(w, inputs):
    for layer in range(2):
        hidden = cell = torch.zeros_like(inputs[0])
        outputs = []
        for x in inputs:
            hidden, cell = w.lstm_step(f"sentence.{{}}_l{layer}", x, hidden, cell)
            outputs.append(hidden)
        inputs = torch.stack(outputs)
    return inputs


@pytest.mark.parametrize("guided", [True, False])
@pytest.mark.parametrize("coattend", [alternating, parallel])
def test_equations(agrees, coattend, guided):
    def statement(w, q, words, features):
        v, guide = w.lin("region", features).tanh(), w.lin("guide", q) if guided else 0
        phrases = phrases_of(w, words)
        found, maps = zip(
            *(
                coattend(w, f"levels.{level}", read, v, guide)
                for level, read in enumerate([words, phrases, sentence_of(w, phrases)])
            ),
            strict=True,
        )
        state = w.lin("joins.0", found[0] + guide).tanh()
        state = w.lin("joins.1", torch.cat([found[1] + guide, state])).tanh()
        return w.lin("joins.2", torch.cat([found[2] + guide, state])).tanh(), torch.stack(maps)

    agrees(f"hiecoattn(dim=10,mode={coattend.__name__},guided={guided})", statement)
