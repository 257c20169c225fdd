"""What a name says: one spelling of a label, and which split a folder, file or column is."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path

_WORDS = {
    "train": ("train", "training", "trainval"),
    "val": ("val", "valid", "validation", "dev", "eval", "evaluation"),
    "test": ("test", "testing", "holdout"),
}
SPLITS = {
    word + ending: split
    for split, words in _WORDS.items()
    for word in words
    for ending in ("", "set", "data", "dataset", "images", "imgs")
}
_FILLERS = {"set", "split", "data", "dataset", "image", "img", "photo", "pic", "picture", "file"}
_FILLERS |= {"sample", "seg", "is", "new", "my", "final", "label", "public", "private", "in"}


def tidy(name: object) -> str:
    """A name spelt one way. macOS stores an accent apart from its letter, and others don't."""
    return unicodedata.normalize("NFC", str(name)).strip()


def label_of(name: object) -> str:
    """A class's name, without differences that nobody can see, such as a no-break space."""
    return " ".join(re.sub("[\u200b\ufeff]", "", tidy(name)).split())


def words_of(name: str) -> list[str]:
    return re.findall(r"[^\W\d_]+", re.sub("(?<=[a-z])(?=[A-Z])", " ", name).lower())


def split_word(name: str) -> str | None:
    """The split that a name mentions, whatever else it says: `bullet_train` mentions one too."""
    return next((SPLITS[word] for word in words_of(name) if word in SPLITS), None)


def _other_words(name: str) -> tuple[str, ...]:
    return tuple(word for word in words_of(name) if word not in SPLITS)


def split_named(name: str) -> str | None:
    """The split that a name alone stands for, as `test`, `val2017` and `train_images` do."""
    plain = all({word, word.removesuffix("s")} & _FILLERS for word in _other_words(name))
    return split_word(name) if plain else None


def splits_in(names: Iterable[str]) -> dict[str, str]:
    """Those of these folders' names that stand for a split.

    `pets_test` stands for one only beside a name that differs just in its split, like `pets_train`.
    """
    mentions = {name: split for name in names if (split := split_word(name))}
    splits_with = defaultdict(set)
    for name, split in mentions.items():
        splits_with[_other_words(name)].add(split)
    return {
        name: split
        for name, split in mentions.items()
        if len(splits_with[_other_words(name)]) > 1 or split_named(name)
    }


def splits_by_name(labels: Mapping[Path, str]) -> dict[Path, str]:
    """The splits that files' own names mention, if any of them mentions training.

    A class's own name is no sign of a split, as in test_tube/test_tube_1.jpg.
    """
    mentions = ((f, split_word(f.stem)) for f, label in labels.items() if not split_word(label))
    marks = {file: mark for file, mark in mentions if mark}
    return marks if "train" in marks.values() else {}
