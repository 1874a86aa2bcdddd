"""The names that people give to splits, for folders and arrays alike."""

import re
from collections.abc import Collection

SPLITS = {
    "train": "train|training|trn",
    "test": "test|testing|tst",
    "validation": "val|valid|validation|validate|dev|eval|evaluation|holdout|heldout",
}
_FILLER = "(?:set|sets|split|data|dataset|images?|imgs?|dir|folder)?"


def split_named(name: str) -> str | None:
    """The split that a word of `name` stands for: seg_train, Train2017 and trainset give "train"."""
    words = re.findall("[a-z]+", re.sub("(?<=[a-z])(?=[A-Z])", " ", name).lower())
    named = [
        split
        for split, spellings in SPLITS.items()
        if any(re.fullmatch(f"{_FILLER}(?:{spellings}){_FILLER}", word) for word in [*words, "".join(words)])
    ]
    return named[0] if len(named) == 1 else None


def is_plain_split_name(name: str) -> bool:
    """Whether `name` says nothing but a split, as train_set does and bullet_train does not."""
    letters = re.sub("[^a-z]", "", name.lower())
    return bool(re.fullmatch(f"{_FILLER}(?:{'|'.join(SPLITS.values())}){_FILLER}", letters))


def split_to_test_on(splits: Collection[str]) -> str | None:
    """A validation split stands in for a missing test split."""
    return next((split for split in ("test", "validation") if split in splits), None)
