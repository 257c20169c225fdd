"""Reading classes and splits off a folder's layout. What could be read two ways is refused."""

import os
import shlex
from collections.abc import Collection
from pathlib import Path

from clr_utils._util.errors import UserError, some
from clr_utils._util.progress import warn
from clr_utils.data.readers.listing import (
    Files,
    Listing,
    by_split,
    files_under,
    images_among,
    is_image,
    visible,
)
from clr_utils.data.readers.names import (
    label_of,
    split_word,
    splits_by_name,
    splits_in,
    words_of,
)
from clr_utils.data.readers.sheet import SUFFIXES, holds_labels, labels_in, list_sheet

LABEL_FILES = ("metadata.csv", "metadata.jsonl", "_classes.csv")
"""Hugging Face and Roboflow put these beside the images, to be read in the folders' place."""
_UNLABELLED = {"pred", "predict", "prediction", "predictions", "unlabeled", "unlabelled"}


def list_folders(folder: Path, known: Collection[str] = ()) -> dict[str, Listing]:
    """The labelled images by split. Without any sign of a split, they are all `train`.

    A lone folder wraps the rest, unless it is named after one of the `known` classes.
    """
    inside = _with_images(folder)
    if len(inside) == 1 and label_of(inside[0].name) in known:
        return _list_classes(folder, inside, None)
    if listings := _list(folder, None):
        return listings
    advice = "".join(
        f"\nTo read its labels, give {_typed(s)} as the data." for s in _sheets(folder)[:1]
    )
    raise UserError(
        f"{folder} has no class folders with images, as in {folder / 'cat/1.jpg'}.{advice}"
    )


def _list(folder: Path, split: str | None) -> dict[str, Listing]:
    """`split` is the one that a folder above has settled."""
    for sheet in (folder / name for name in LABEL_FILES):
        if sheet.is_file() and holds_labels(sheet):
            _mention_unlisted(sheet, listings := list_sheet(sheet, split))
            return listings
        if sheet.is_file():
            warn(f"{sheet} is not used: it has no columns named path and label.")
    inside = _with_images(folder)
    splits = _splits_among(inside)
    if split:  # the second folder of train/train wraps it, and a train beside a bus is a class
        splits = {entry: found for entry, found in splits.items() if found not in (split, "train")}
    if splits:
        return _list_splits(folder, inside, splits, settled=bool(split))
    loose = [entry.name for entry in visible(folder) if not entry.is_dir() and is_image(entry)]
    if len(inside) == 1 and not loose and (wrapped := _list(inside[0], split)):
        return wrapped
    if inside and loose:
        raise UserError(f"{folder} has images outside its class folders: {some(loose)}.")
    return _list_classes(folder, inside, split) if inside else {}


def _with_images(folder: Path) -> list[Path]:
    folders = (entry for entry in visible(folder) if entry.is_dir())
    return [entry for entry in folders if any(map(is_image, files_under(entry)))]


def _splits_among(folders: list[Path]) -> dict[Path, str]:
    """A name like `bullet_train` is a class if it has no partner, and no folders inside."""
    named = splits_in(folder.name for folder in folders)
    return {
        folder: split
        for folder in folders
        if (split := split_word(folder.name)) and (folder.name in named or _with_images(folder))
    }


def _list_splits(
    folder: Path, inside: list[Path], splits: dict[Path, str], settled: bool
) -> dict[str, Listing]:
    # A folder of images to predict may lie beside the splits.
    others = [e for e in inside if e not in splits and not _UNLABELLED & {*words_of(e.name)}]
    if others or settled or len(set(splits.values())) < len(splits):
        raise UserError(
            f"{folder} mixes {some([entry.name for entry in (*splits, *others)])}.\n"
            "It must hold either class folders, or at most one each of train, val and test. "
            "Move or rename the others."
        )
    listings: dict[str, Listing] = {}
    for entry in inside:
        if not (found := _list(entry, splits[entry]) if entry in splits else {}):
            warn(f"{entry} has no labels, and is not used.")
        for name, listing in found.items():
            if listings.setdefault(name, listing) is not listing:
                raise UserError(
                    f"{folder} has two {name} splits: a folder, and rows of a label file."
                )
    return listings


def _list_classes(folder: Path, classes: list[Path], split: str | None) -> dict[str, Listing]:
    homes = {file: entry for entry in classes for file in files_under(entry)}
    files = images_among(homes)
    marks = _deeper_splits(folder, {file: homes[file] for file in files}, split)
    found = {
        file: (marks.get(file, split or "train"), label_of(homes[file].name)) for file in files
    }
    for sheet in _sheets(folder):
        _check_agree(sheet, {_plain(file): home for file, home in found.items()})
    for entry in visible(folder):
        if entry.is_dir() and entry not in classes and any(files_under(entry)):
            warn(f"{entry} has files but no images, and is not a class.")
    return by_split((file, *home) for file, home in found.items())


def _deeper_splits(folder: Path, homes: dict[Path, Path], split: str | None) -> dict[Path, str]:
    """The splits that are named inside class folders: cat/test/1.jpg, or else cat/test_1.jpg."""
    depths = {file: file.parts[len(home.parts) : -1] for file, home in homes.items()}
    marks, named = {}, splits_in({part for parts in depths.values() for part in parts})
    for file, parts in depths.items():
        if found := [(at, mark) for at, part in enumerate(parts) if (mark := named.get(part))]:
            if found[-1][0] < len(parts) - 1:
                raise UserError(
                    f"{folder} seems to hold several datasets, each with its own splits.\n"
                    f"Give one of them as the data, such as {_typed(homes[file])}."
                )
            marks[file] = found[-1][1]
    if not marks and not split:
        marks = splits_by_name({file: home.name for file, home in homes.items()})
    if not (held := [file for file, mark in marks.items() if mark != (split or "train")]):
        return {}
    if split or len(marks) < len(homes):
        raise UserError(
            f"{held[0]} is named as part of a split, but other images beside it are not.\n"
            "Put every image under one of train, val and test, or rename it."
        )
    return marks


def _sheets(folder: Path) -> list[Path]:
    """The label files, with any for training first."""
    files = (entry for entry in visible(folder) if entry.suffix.lower() in SUFFIXES)
    sheets = [file for file in files if file.is_file() and labels_in(file)]
    return sorted(sheets, key=lambda file: split_word(file.stem) not in (None, "train"))


def _check_agree(sheet: Path, homes: dict[Path, tuple[str, str]]) -> None:
    """Refuse a label file that gives an image another class than its folder, or holds it back."""
    try:
        listings = list_sheet(sheet)
    except UserError:  # it is about other files
        return
    for split, listing in listings.items():
        split = split_word(sheet.stem) or split if len(listings) == 1 else split
        for file, label in zip(_files_of(listing), listing.labels, strict=True):
            was, named = homes.get(file, (split, label))
            if named != label or (was == "train" and split != "train"):
                raise UserError(
                    f"{file} is a {was} image of {named!r} by its folder, and a {split} image of "
                    f"{label!r} by {sheet.name}.\nGive {_typed(_sheets(sheet.parent)[0])} as the "
                    "data, or move the label files away."
                )


def _mention_unlisted(sheet: Path, listings: dict[str, Listing]) -> None:
    listed = {file for listing in listings.values() for file in _files_of(listing)}
    others = (file for file in files_under(_plain(sheet.parent)) if file not in listed)
    if unlisted := [file.name for file in others if is_image(file)]:
        warn(f"{sheet} gives these images no label, so they are not used: {some(unlisted)}.")


def _files_of(listing: Listing) -> list[Path]:
    assert isinstance(listing.source, Files)
    return [item for item in listing.source.items if isinstance(item, Path)]


def _plain(path: Path) -> Path:
    return Path(os.path.normpath(path.absolute()))


def _typed(path: Path) -> str:
    return shlex.quote(str(path))
