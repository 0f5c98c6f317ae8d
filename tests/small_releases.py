"""Small stand-ins for released checkpoints and feature files, in their layouts."""

import base64
import json
import string

import numpy as np
import torch
import transformers

import zoo

WORDS = "what is on the left of table it red why yes no a big cat dog t shirt 1 2 ? , . - ##s ##50 ##shirt ##, ##. ##-"
VOCABULARY = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *WORDS.split()]
SIZES = {"vocab_size": len(VOCABULARY), "hidden_size": 32, "num_attention_heads": 4, "intermediate_size": 64}
WIDTH = 12
QUESTIONS = ["Why?", "What is on the left of the table?", "Is it cats?"]


def shaken(network):
    """New gains and biases are all alike, which would hide one that was never loaded."""
    torch.manual_seed(0)
    for name, weight in network.named_parameters():
        is_gain = weight.dim() == 1 and name.endswith("weight")
        torch.nn.init.normal_(weight, mean=float(is_gain), std=0.15)
    return network.eval()


def save_config(folder, config):
    config.save_pretrained(folder)
    (folder / "vocab.txt").write_text("\n".join(VOCABULARY))
    return folder


def save_bert(folder, layers=2):
    network = shaken(transformers.BertForMaskedLM(transformers.BertConfig(num_hidden_layers=layers, **SIZES)))
    network.save_pretrained(save_config(folder, network.config))
    return network


def save_blip(folder, *, pieces=False):
    """Returns its network and processor. Without `pieces`, it can spell only single letters."""
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "?", *string.ascii_lowercase]
    words += [*string.digits, *(f"##{each}" for each in string.ascii_lowercase + string.digits)] * pieces
    tokenizer = transformers.BertTokenizer(vocab={word: place for place, word in enumerate(words)})
    pixels = transformers.BlipImageProcessorPil(size={"height": 32, "width": 32})
    processor = transformers.BlipProcessor(pixels, tokenizer)
    sizes = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 2, "num_attention_heads": 4}
    sizes["initializer_range"] = 0.3
    torch.manual_seed(0)
    config = transformers.BlipConfig(
        text_config={**sizes, "vocab_size": len(words) + 1, "bos_token_id": len(words), "sep_token_id": 3},
        vision_config={**sizes, "image_size": 32, "patch_size": 8},
        initializer_range=0.3,
    )
    network = transformers.BlipForQuestionAnswering(config).eval()
    network.save_pretrained(folder)
    processor.save_pretrained(folder)
    return network, processor


def save_lxmert(folder, network_class, width=WIDTH, answers=3):
    layers = {"l_layers": 2, "r_layers": 1, "x_layers": 2}
    config = transformers.LxmertConfig(visual_feat_dim=width, num_qa_labels=answers, **layers, **SIZES)
    network = shaken(network_class(config))
    torch.save(network.state_dict(), save_config(folder, config) / "pytorch_model.bin")
    return network


def token_ids(folder, question):
    """[1,T], from transformers' own tokenizer."""
    return transformers.BertTokenizer.from_pretrained(folder)(question, return_tensors="pt").input_ids


def save_features(file, counts=None, *, columns=10, width=WIDTH, ending="\n"):
    """Regions of 400×200 photos. Gives each id's features, and its boxes in 0..1."""
    random, lines, regions = np.random.default_rng(0), [], {}
    for id, count in (counts or {"a": 3, "b": 5, "c": 4}).items():
        features = random.standard_normal((count, width), np.float32)
        boxes = np.sort(random.random((count, 2, 2), np.float32), axis=1).reshape(count, 4)
        labels = [encoded(np.zeros(count, kind)) for kind in ("<i8", "<f4", "<i8", "<f4")]
        sizes = ["400", "200"] if columns == 6 else ["200", "400", *labels]
        pixels = boxes * np.float32([400, 200, 400, 200])
        lines.append("\t".join([id, *sizes, str(count), encoded(pixels), encoded(features)]) + ending)
        regions[id] = torch.from_numpy(features), torch.from_numpy(boxes)
    file.write_bytes("".join(lines).encode())
    return regions


def encoded(array):
    return base64.b64encode(array.tobytes()).decode()


def read_real_features(file):
    """The same for a file in LXMERT's layout, read plainly and whole."""
    regions = {}
    for line in file.read_text().splitlines():
        id, height, width, *_, count, boxes, features = line.split("\t")
        boxes, features = (torch.tensor(np.frombuffer(base64.b64decode(each), "<f4")) for each in (boxes, features))
        regions[id] = features.view(int(count), -1), boxes.view(-1, 4) / torch.tensor([int(width), int(height)] * 2)
    return regions


def examples(ids="abc", answer="yes"):
    return [
        zoo.Example(id=row, photo=zoo.Photo(id=id), question=QUESTIONS[row % len(QUESTIONS)], answers=(answer,))
        for row, id in enumerate(ids)
    ]


@torch.no_grad()
def context_of(model, rows):
    return model.context(model.collate(rows), attention=True)


def assert_close(ours, theirs):
    torch.testing.assert_close(ours, theirs, atol=1e-5, rtol=0)


def parameter_counts(cli, name):
    """By slot, and as "all"."""
    status, output, error = cli("info", name, "--json")
    assert not status, error
    about = json.loads(output)
    return {"all": about["parameters"], **{part["kind"]: part["parameters"] for part in about["parts"]}}
