"""`detr` and `roi`, against the libraries that they are built on."""

import io
import re
from urllib.error import URLError

import numpy as np
import pytest
import torch
import transformers
from PIL import ExifTags, Image
from torchvision.models.detection import FasterRCNN_ResNet50_FPN_Weights, fasterrcnn_resnet50_fpn
from torchvision.ops import FrozenBatchNorm2d, box_convert
from torchvision.transforms.functional import to_tensor

import zoo

PHOTO = Image.fromarray(np.random.default_rng(0).integers(256, size=(64, 96, 3), dtype=np.uint8))
REST = "+embed+coattn+classifier"


@torch.no_grad()
def regions_of(encoder, *photos):
    return encoder([encoder.preprocess(zoo.Photo(photo)) for photo in photos])


@pytest.mark.parametrize("word", ["detr", "roi"])
def test_boxes_lie_in_the_upright_photo(word):
    encoder, sideways, exif = zoo.build(word + REST, tiny=True).image, io.BytesIO(), Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    PHOTO.transpose(Image.Transpose.ROTATE_90).save(sideways, "PNG", exif=exif)
    regions = regions_of(encoder, PHOTO, sideways.getvalue(), PHOTO.resize((900, 2)), PHOTO.resize((1, 1)))
    assert regions.boxes[0].equal(regions.boxes[1]) and regions.features[0].equal(regions.features[1])
    boxes = regions.boxes[regions.mask]
    assert regions.mask[:, 0].all() and boxes.min() >= 0 and boxes.max() <= 1
    assert (boxes[:, :2] <= boxes[:, 2:]).all() and len(boxes.unique(dim=0)) > 4


def test_detr_agrees_with_transformers(tmp_path):
    torch.manual_seed(0)
    backbone = transformers.ResNetConfig(embedding_size=8, hidden_sizes=[8, 8], depths=[1, 1], out_features=["stage2"])
    sizes = {"d_model": 32, "encoder_ffn_dim": 32, "decoder_ffn_dim": 32, "encoder_layers": 1, "decoder_layers": 2}
    config = transformers.DetrConfig(backbone_config=backbone, num_queries=9, init_std=0.3, **sizes)
    network = transformers.DetrForObjectDetection(config).eval()
    network.save_pretrained(tmp_path)
    processor = transformers.DetrImageProcessorPil(size={"shortest_edge": 32, "longest_edge": 53})
    with torch.no_grad():
        output = network(**processor(PHOTO, return_tensors="pt"))
    [found] = processor.post_process_object_detection(output, threshold=0)
    surest = found["scores"].argsort(descending=True)[:4]

    regions = regions_of(zoo.build(f"detr(model={tmp_path},size=32,regions=4){REST}").image, PHOTO)
    torch.testing.assert_close(regions.features[0], output.last_hidden_state[0, surest], atol=1e-4, rtol=0)
    torch.testing.assert_close(regions.boxes[0], found["boxes"][surest].clamp(0, 1), atol=1e-4, rtol=0)


def test_detr_refuses_another_model(tmp_path):
    transformers.BertConfig().save_pretrained(tmp_path)
    with pytest.raises(zoo.ZooError, match="is a bert model, not a DETR"):
        zoo.build(f"detr(model={tmp_path}){REST}")


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    """torchvision's detector with random weights, and those weights where torch keeps its download of the release."""
    torch.manual_seed(0)
    options = {"min_size": 64, "box_score_thresh": 0, "rpn_post_nms_top_n_test": 300}
    network = fasterrcnn_resnet50_fpn(weights=None, weights_backbone=None, **options).eval()
    for norm in network.modules():
        if isinstance(norm, torch.nn.BatchNorm2d | FrozenBatchNorm2d):
            norm.eps = 1e-30  # the release has none, and torch refuses zero
            norm.running_var.fill_(2)  # or random weights would grow without bound
    torch.nn.init.normal_(network.roi_heads.box_predictor.cls_score.weight, std=1)
    # The release is older than the Sequential around each convolution of the pyramid and the proposal head.
    tensors = {
        re.sub(r"(_blocks\.\d|rpn\.head\.conv)(\.0)+", r"\1", name): tensor
        for name, tensor in network.state_dict().items()
        if not name.endswith("num_batches_tracked")
    }
    home = tmp_path_factory.mktemp("torch")
    file = home / "hub" / "checkpoints" / FasterRCNN_ResNet50_FPN_Weights.COCO_V1.url.rpartition("/")[2]
    file.parent.mkdir(parents=True)
    torch.save(tensors, file)
    return network, home, file


@pytest.fixture
def offline(monkeypatch, tmp_path):
    def refuse(*arguments, **options):
        raise URLError("no route")

    monkeypatch.setenv("TORCH_HOME", str(tmp_path))
    monkeypatch.setattr(torch.hub, "download_url_to_file", refuse)


def test_roi_on_local_weights_finds_what_torchvision_does(release, offline):
    network, _, file = release
    seen = []
    hook = network.roi_heads.box_head.register_forward_hook(lambda module, inputs, output: seen.append(output))
    with torch.no_grad(), hook:
        [found] = network([to_tensor(PHOTO)])
    regions = regions_of(zoo.build(f"roi(weights={file},size=64,regions=3){REST}").image, PHOTO)
    assert regions.features.shape == (1, 3, 1024)
    assert box_convert(regions.boxes[0], "xyxy", "xywh")[:, 2:].min() > 0
    torch.testing.assert_close(
        regions.boxes[0, 0] * torch.tensor([96, 64, 96, 64]), found["boxes"][0], atol=0.01, rtol=0
    )
    assert (regions.features[0, :, None] - seen[0]).abs().amax(-1).amin(-1).max() < 1e-4 < seen[0].std(0).mean()


def test_roi_takes_torchvisions_release_by_default(release, offline, monkeypatch):
    network, home, _ = release
    monkeypatch.setenv("TORCH_HOME", str(home))
    ours, theirs = zoo.build("roi" + REST).image.network.state_dict(), network.state_dict()
    assert len(ours) > 290 and all(tensor.equal(theirs[name]) for name, tensor in ours.items())


def test_roi_gives_ways_out_where_its_weights_cannot_be_fetched(offline):
    with pytest.raises(zoo.ZooError, match=r"(?s)fasterrcnn_resnet50_fpn.*no route.*weights=FILE.*pretrained=False"):
        zoo.build("roi" + REST)


def test_roi_refuses_other_weights(tmp_path):
    torch.save({"fc.weight": torch.zeros(1)}, tmp_path / "other.pth")
    with pytest.raises(zoo.ZooError, match=r"other\.pth does not hold the weights of this fasterrcnn.*Missing"):
        zoo.build(f"roi(weights={tmp_path / 'other.pth'}){REST}")
