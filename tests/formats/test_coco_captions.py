import json

import pytest
from PIL import Image

import zoo


@pytest.mark.parametrize(
    ("file", "photo"),
    [
        ("captions.json", "val2014/COCO_val2014_000000000009.jpg"),
        ("annotations/captions_train2017.json", "train2017/000000000009.jpg"),
    ],
)
def test_each_caption_is_an_example(tmp_path, file, photo):
    file, photo = tmp_path / file, tmp_path / photo
    for path in (file, photo):
        path.parent.mkdir(exist_ok=True)
    Image.new("RGB", (8, 8)).save(photo)
    captions = [(9, "A dark  room.\n"), (9, "Nothing at all."), (10, "A lost photo.")]
    notes = [{"image_id": image, "id": 70 + i, "caption": text} for i, (image, text) in enumerate(captions)]
    file.write_text(json.dumps({"images": [{"id": 9, "file_name": photo.name}], "annotations": notes}))
    first, second, lost = zoo.read(file)
    assert (first.id, first.question, first.answers) == (70, "Describe the image.", ("A dark room.",))
    assert second.answers == ("Nothing at all.",)
    assert second.photo is first.photo
    assert first.photo.exists()
    assert "no id 10" in lost.problem
