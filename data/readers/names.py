"""The names that people give to splits, for folders and arrays alike."""

import re
from collections.abc import Collection, Sequence

from kenyon.data.errors import UserError

SPLITS = {
    "train": "train|training|trn|trainval",
    "test": "test|testing|tst",
    "validation": "val|valid|validation|validate|dev|eval|evaluation|holdout|heldout",
}
_FILLER = "(?:sets?|split|data|dataset|images?|imgs?|dir|folder)?"


def split_named(name: str) -> str | None:
    """The split that a word of `name` stands for: seg_train, Train2017 and trainset give "train"."""
    named = {split for word in words_of(name) for split in SPLITS if _means(word, SPLITS[split])}
    return named.pop() if len(named) == 1 else None


def qualifier_of(name: str) -> str:
    """What `name` says besides a split: "bullet" for bullet_train, and nothing for train_set."""
    return " ".join(word for word in words_of(name) if not _means(word, "|".join([*SPLITS.values(), ""])))


def split_to_test_on(splits: Collection[str | None]) -> str | None:
    """A validation split stands in for a missing test split."""
    return next((split for split in ("test", "validation") if split in splits), None)


def sides_of(names: Sequence[str], strict: bool = True) -> tuple[list[int], list[int], list[str]]:
    """The indices of the splits to train on and of those to test on, and the names of the rest.

    If `strict`, a name that stands for no split is refused.
    """
    meanings = [split_named(name) for name in names]
    if "train" not in meanings or (strict and None in meanings):
        raise UserError(
            f"The splits are called {list(names[:6])}. They must be train, and test or validation. "
            "Rename them, or leave them out to have a test set held out."
        )
    tested = split_to_test_on(meanings) or "test"
    train, test = ([i for i, meaning in enumerate(meanings) if meaning == side] for side in ("train", tested))
    return train, test, [name for index, name in enumerate(names) if index not in train + test]


def words_of(name: str) -> list[str]:
    spaced = re.sub("(?<=[a-z])(?=[A-Z])", " ", name).lower()
    return re.findall(r"[^\W\d_]+", re.sub(r"(?<=h[eo]ld)[\W_](?=out)", "", spaced))


def _means(word: str, spellings: str) -> bool:
    return bool(re.fullmatch(f"{_FILLER}(?:{spellings}){_FILLER}", word))
