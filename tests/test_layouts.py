"""Layouts and label files as other tools write them. Each is read rightly, or refused."""

import json
import shutil
from collections import Counter
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import torch
import torchvision
from PIL import Image
from torch.utils.data import TensorDataset

from clr_utils import Learner, UserError, load_task
from clr_utils.data.benchmarks import STARTER_FOLDER
from clr_utils.data.images import read_image
from clr_utils.data.readers import names as naming
from clr_utils.models.backbones import canonical, load_backbone

NOISE = np.random.default_rng(0)
IMAGES = [
    (s, c, n)
    for s, count in (("train", 6), ("test", 2))
    for c in ("cat", "dog")
    for n in range(count)
]


def lay_out(folder, pattern, images=IMAGES):
    """Write an image for each split, class and number. Returns those, each with its path."""
    rows = []
    for split, label, number in images:
        path = pattern.format(
            split=split, label=label, n=f"{split[1]}{label[0]}{number}", Split=split.title()
        )
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(NOISE.integers(256, size=(8, 8, 3), dtype=np.uint8)).save(
            folder / path, "PNG"
        )
        rows.append((split, label, path))
    return rows


def assert_read(task, rows, folder):
    found = {
        (name, task.classes[label], split.source.items[row])
        for name, split in (("train", task.train), ("test", task.test))
        for label, row in zip(split.labels, split.rows, strict=True)
    }
    assert found == {(split, label, folder / path) for split, label, path in rows}


@pytest.fixture
def data(tmp_path):
    return tmp_path / "pets"


@pytest.mark.parametrize(
    "pattern",
    [
        "seg_{split}/seg_{split}/{label}/{n}.png",
        "archive/v2/{split}/{label}/{n}.png",
        "Pets{Split}/{label}/{n}.png",
        "{split}2017/images/{label}/{n}.png",
        "{label}/{split}/{n}.png",
        "{label}/2024/{split}_images/{n}.png",
        "{label}/{split}_{n}.png",
    ],
)
def test_splits_are_found_wherever_they_are_named(pattern, data):
    rows = lay_out(data, pattern)
    assert_read(load_task(data), rows, data)


@pytest.mark.parametrize(
    ("pattern", "extra", "message"),
    [
        ("{label}_{split}/{n}.png", "", "mixes"),
        ("{label}/{n}.png", "test_images/{n}.png", "mixes"),
        ("{label}/{n}.png", "extra_test/{label}/{n}.png", "mixes"),
        ("train/{label}/{n}.png", "train/val/{label}/{n}.png", "mixes"),
        ("{label}/{n}.png", "{label}/test/{n}.png", "named as part of a split"),
        ("a/{split}/{label}/{n}.png", "b/{split}/{label}/{n}.png", "several datasets"),
    ],
)
def test_a_split_is_never_made_a_class_or_trained_on(pattern, extra, message, data):
    for each in filter(None, (pattern, extra)):
        lay_out(data, each)
    with pytest.raises(UserError, match=message):
        load_task(data)


def test_classes_may_sound_like_splits(data):
    names = ("bullet train", "test_tube", "van")
    lay_out(data, "{label}/{label}_{n}.png", [("train", c, n) for c in names for n in range(5)])
    assert load_task(data).classes == names
    rows = lay_out(
        data / "x",
        "{split}/{label}/{n}.png",
        [(s, c.replace("dog", "train"), n) for s, c, n in IMAGES],
    )
    assert_read(load_task(data / "x"), rows, data / "x")


def test_a_test_split_given_alone_is_refused_with_what_to_give(data):
    lay_out(data, "{split}/{label}/{n}.png")
    with pytest.raises(UserError, match=f"held back for testing.\nGive {data} as"):
        load_task(data / "test")


@pytest.mark.parametrize("pattern", ["test/{n}.png", "test/unknown/{n}.png", "to_predict/{n}.png"])
def test_an_unlabelled_folder_is_just_that(pattern, data):
    lay_out(data, "train/{label}/{n}.png", IMAGES[:12])
    lay_out(data, pattern, IMAGES[12:])
    task = load_task(data)
    assert (task.classes, len(task.train), len(task.test)) == (("cat", "dog"), 10, 2)


@pytest.mark.parametrize(
    ("pattern", "header", "line"),
    [
        ("all/{n}.png", "path,label,is_valid", "{path},{label},{held}"),
        ("all/{n}.png", "filepaths,labels,data set", "{path},{label},{split}"),
        ("all/{n}.png", "image_id,species,is_training", "{stem},{label},{kept:d}"),
        ("{split}/{n}.png", "id,breed", "{stem},{label}"),
        ("{split}_images/{n}.png", "file,note,class", "{path},x,{label}"),
        ("all/{n}.png", "filename, cat, dog, split", "{stem}.png, {cat:d}, {dog:d}, {split}"),
    ],
)
def test_the_usual_label_files(pattern, header, line, data):
    rows = lay_out(data, pattern)
    cells = (
        {"split": s, "label": c, "path": p, "stem": Path(p).stem, "held": s == "test"}
        | {"kept": s == "train", "cat": c == "cat", "dog": c == "dog"}
        for s, c, p in rows
    )
    (data / "labels.csv").write_text("\n".join([header, *map(line.format_map, cells)]))
    assert_read(load_task(data / "labels.csv"), rows, data)


@pytest.mark.parametrize("name", ["metadata.csv", "metadata.jsonl", "_classes.csv"])
def test_a_label_file_beside_the_images_takes_the_folders_place(name, data):
    rows = lay_out(data, "{split}/day{n}/1.png")
    for split in ("train", "test"):
        own = [(path.partition("/")[2], label) for s, label, path in rows if s == split]
        lines = {
            "metadata.csv": ["file_name,label", *map(",".join, own)],
            "metadata.jsonl": [
                json.dumps({"file_name": p, "label": c, "boxes": []}) for p, c in own
            ],
            "_classes.csv": [
                "filename,cat,dog",
                *(f"{p},{c == 'cat':d},{c == 'dog':d}" for p, c in own),
            ],
        }
        (data / split / name).write_text("\n".join(lines[name]))
    assert_read(load_task(data), rows, data)


@pytest.mark.parametrize("pattern", ["train/{n}.png", "day{n}/1.png"])
def test_a_folder_whose_labels_are_in_another_file_points_to_it(pattern, data):
    rows = lay_out(data, pattern, IMAGES[:12])
    (data / "train.csv").write_text("\n".join(["path,label", *(f"{p},{c}" for _, c, p in rows)]))
    with pytest.raises(UserError, match=f"ive {data / 'train.csv'} as the data"):
        load_task(data)
    assert load_task(data / "train.csv").classes == ("cat", "dog")


@pytest.mark.parametrize(
    ("header", "usual"), [("is_valid", "False"), ("set", "train"), ("split", "train")]
)
@pytest.mark.parametrize("odd", ["", "tset"])
def test_one_odd_cell_does_not_hide_a_column_of_splits(header, usual, odd, data):
    rows = [f"{path},{label},{usual}" for _, label, path in lay_out(data, "{n}.png")]
    rows[3] = rows[3].removesuffix(usual) + odd
    (data / "labels.csv").write_text("\n".join([f"path,label,{header}", *rows]))
    with pytest.raises(UserError, match="line 5: the split is"):
        load_task(data / "labels.csv")


def test_a_one_hot_column_may_be_the_class_train(data):
    rows = [f"{p},{c == 'cat':d},{c == 'dog':d}" for _, c, p in lay_out(data, "{n}.png")]
    (data / "labels.csv").write_text("\n".join(["path,bus,train", *rows]))
    assert load_task(data / "labels.csv").classes == ("bus", "train")


def test_an_unclear_id_or_two_classes_for_one_image_are_refused(data):
    lay_out(data, "{label}/1.png", IMAGES[:12:6])
    for text, message in (
        ("id,label\n1,cat", "could be"),
        ("path,a,b\ncat/1.png,1,1", "both a and b"),
    ):
        (data / "labels.csv").write_text(text)
        with pytest.raises(UserError, match=message):
            load_task(data / "labels.csv")


def test_a_parquet_file_of_several_splits_is_refused(tmp_path):
    table = pq.read_table(STARTER_FOLDER / "clothes/train.parquet")
    pq.write_table(
        table.append_column("set", pa.array(["train", "test"] * 300)), tmp_path / "a.parquet"
    )
    with pytest.raises(UserError, match="column set"):
        load_task(tmp_path / "a.parquet")


def test_what_was_read_is_said_and_so_is_what_looks_wrong(data, told):
    counts = {"wild cat": 5, "wild\N{NO-BREAK SPACE}cat ": 5, "wild_cat": 5, "#N A": 1}
    lay_out(data, "{label}/{n}.png", [("train", c, n) for c in counts for n in range(counts[c])])
    (data / "wild_cat" / "clip.mov").write_text("a film")
    task, said = load_task(data), told()
    assert "#N A (1 + 0), wild cat (8 + 2), wild_cat (4 + 1)" in said and "1 .mov" in said
    assert "no test images: #N A." in task.note and "'wild cat' and 'wild_cat'" in task.note


def test_raw_photographs_are_named_unless_a_jpeg_stands_beside_them(data):
    lay_out(data, "{label}/{n}.JPG", IMAGES[:12])
    (data / "cat" / "rc0.RAF").write_text("raw")
    assert load_task(data).at(16).fingerprint()
    (data / "fox").mkdir()
    (data / "fox" / "1.ORF").write_text("raw")
    with pytest.raises(UserError, match=r"1\.ORF"):
        load_task(data).at(16).fingerprint()


def test_heic_is_read_upright():
    """The file is stored on its side. Upright, it is red above and blue below."""
    pixels = read_image(Path(__file__).with_name("fixtures") / "turned.heic", 16)
    assert pixels[2].argmax(1).tolist() == [0] * 16 and pixels[-3].argmax(1).tolist() == [2] * 16


def test_the_usual_datasets(data):
    class Renumbered(torchvision.datasets.ImageFolder):
        def find_classes(self, directory):
            return ["cat", "dog"], {"dog": 0, "cat": 1}

    def counts(dataset):
        task = load_task(dataset, "pets")
        return Counter(task.classes[y] for y in [*task.train.labels, *task.test.labels])

    lay_out(data, "{label}/{n}.png", IMAGES[:11])
    assert counts(Renumbered(data)) == {"cat": 6, "dog": 5}
    x, y = torch.rand(11, 3, 8, 8), torch.tensor([0] * 6 + [1] * 5)
    pairs = [{"label": label, "image": image} for image, label in zip(x, y, strict=True)]
    for dataset in (TensorDataset(x, y, 1 - y), TensorDataset(x, torch.eye(2)[y]), pairs):
        assert counts(dataset) == {"0": 6, "1": 5}
    with pytest.raises(UserError, match="one-hot"):
        counts(TensorDataset(x, torch.ones(11, 2)))


def test_wrapped_checkpoints(tmp_path):
    ours, other = (torchvision.models.resnet18().state_dict() for _ in range(2))

    def under(prefix, weights=ours):
        return {prefix + key: value for key, value in weights.items()}

    def loaded(checkpoint):
        torch.save(checkpoint, file := tmp_path / "weights.ckpt")
        return load_backbone(str(file), {}).net.conv1.weight

    for checkpoint in (
        {
            "epoch": 1,
            "model_state_dict": ours,
            "optimizer": {"state": {0: {"step": torch.ones(1)}}},
        },
        {"state_dict": under("model.")},
        {"state_dict": under("module.encoder_k.", other) | under("module.encoder_q.")},
    ):
        assert torch.equal(loaded(checkpoint), ours["conv1.weight"])
    with pytest.raises(UserError, match=r"several networks, under a\., b\."):
        loaded(under("a.") | under("b.", other))


@pytest.mark.parametrize("prefix", ["hf-hub:timm/", "hf_hub:timm/", "timm/"])
def test_timms_names_on_the_hub(prefix):
    assert canonical(f"{prefix}resnet18.tv_in1k") == canonical("resnet18")
    learner = Learner("linear", f"{prefix}resnet18.tv_in1k", pretrained=False, size=32)
    assert learner.backbone.architecture == "resnet18.tv_in1k"


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ("profile: quik", "Did you mean 'quick'"),
        ("size: big", "size must be"),
        ("width: 0", "width must"),
    ],
)
def test_a_dry_run_checks_a_chapters_values(given, message, clr):
    shutil.copy(Path(__file__).parents[1] / "notebooks" / "10_pooling.ipynb", ".")
    Path("suite.yml").write_text(f"notebooks:\n- {{notebook: 10_pooling.ipynb, {given}}}")
    assert message in clr("sweep suite.yml --dry-run")[0]


@pytest.mark.parametrize("ending", ["data", "ingset", "_set"])
def test_a_splits_name_may_run_into_another_word(ending, data):
    rows = lay_out(data, f"{{split}}{ending}/{{label}}/{{n}}.png")
    assert_read(load_task(data), rows, data)


@pytest.mark.parametrize(
    ("pattern", "header", "cell"),
    [
        ("all/{n}.png", "part", "{split}_set"),
        ("all/{n}.png", "in_test", "{held}"),
        ("all/{split}_{n}.png", "note", "x"),
    ],
)
def test_more_ways_for_a_label_file_to_hold_images_back(pattern, header, cell, data):
    rows = lay_out(data, pattern)
    lines = [f"{p},{c},{cell.format(split=s, held=s == 'test')}" for s, c, p in rows]
    (data / "labels.csv").write_text("\n".join([f"path,label,{header}", *lines]))
    assert_read(load_task(data / "labels.csv"), rows, data)


@pytest.mark.parametrize("fault", ["label", "split", "name", None])
def test_a_label_file_must_agree_with_the_class_folders_beside_it(fault, data):
    rows = lay_out(data, "{label}/{n}.png", IMAGES[:12])
    lines = ["path,label,split", *(f"{path},{label},train" for _, label, path in rows)]
    lines[1] = lines[1].replace(",cat", ",dog") if fault == "label" else lines[1]
    lines[1] = lines[1].replace(",train", ",test") if fault == "split" else lines[1]
    (data / ("test.csv" if fault == "name" else "labels.csv")).write_text("\n".join(lines))
    if fault:
        with pytest.raises(UserError, match=r"rc0\.png is a train image of 'cat' by its folder"):
            load_task(data)
    else:
        assert load_task(data).classes == ("cat", "dog")


def test_what_lies_inside_a_test_split_is_held_back_too(data):
    lay_out(data, "seg_{split}/seg_{split}/{label}/{n}.png")
    with pytest.raises(UserError, match="held back for testing"):
        load_task(data / "seg_test" / "seg_test")


def test_a_lost_training_file_is_not_replaced_by_a_test_file(data):
    rows = lay_out(data, "train/{n}.png", IMAGES[:12])
    (data / "train.csv").write_text(
        "\n".join(["id,label", *(f"{Path(path).stem},{label}" for _, label, path in rows)])
    )
    (data / "test").mkdir()
    (data / "train/rc0.png").rename(data / "test/rc0.png")
    with pytest.raises(UserError, match=r"not in .*rc0 \(line 2\)"):
        load_task(data / "train.csv")


def test_nothing_is_passed_over_silently_even_without_progress(data, capsys):
    rows = lay_out(data, "{label}/{n}.png", IMAGES[:12])
    (data / "fox").mkdir()
    (data / "fox" / "1.xyz").write_text("a picture")
    load_task(data)
    assert "fox has files but no images" in capsys.readouterr().err
    lines = "\n".join(["file_name,label", *(f"{p},{c}" for _, c, p in rows[1:])])
    (data / "metadata.csv").write_text(lines)
    load_task(data)
    assert "not used: rc0.png." in capsys.readouterr().err
    (data / "metadata.csv").write_text(lines, "utf-16")
    with pytest.raises(UserError, match="not UTF-8"):
        load_task(data)


def test_other_columns_and_folders_do_not_confuse_a_parquet_file(tmp_path):
    table = pq.read_table(STARTER_FOLDER / "clothes/train.parquet")
    for name in ("id", "name"):
        table = table.append_column(name, pa.array(range(600)))
    (tmp_path / "dev").mkdir()
    pq.write_table(table, tmp_path / "dev" / "clothes.parquet")
    assert len(load_task(tmp_path / "dev" / "clothes.parquet").train) == 480


def test_dictionaries_may_name_their_files_but_not_mix_splits():
    items = [{"image": torch.rand(3, 8, 8), "file_name": "a", "label": n % 2} for n in range(10)]
    assert len(load_task(items, "pets").train) == 8
    with pytest.raises(UserError, match="several splits: test, train"):
        load_task([i | {"split": ("train", "test")[i["label"]]} for i in items], "pets")


def test_one_class_with_folders_inside_can_be_scored(model, clr, tmp_path):
    lay_out(tmp_path / "new", "cat/day{n}/1.png", IMAGES[:3])
    assert json.loads(clr("evaluate model new --json")[1])["images"] == 3


def test_the_work_of_finding_splits_grows_as_the_folders_do(monkeypatch):
    read, words_of = [], naming.words_of
    monkeypatch.setattr(naming, "words_of", lambda name: read.append(name) or words_of(name))
    folders = [f"blood_test_{n}" for n in range(300)]
    assert naming.splits_in([*folders, "pets_train", "pets_test"]) == {
        "pets_train": "train",
        "pets_test": "test",
    }
    assert len(read) < 10 * len(folders)
