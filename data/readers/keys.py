"""Which array is which, however its name is spelled: X_train, train_images and trainX are train_x."""

import re
from collections.abc import Mapping

import numpy as np

from kenyon.data.errors import UserError
from kenyon.data.readers.blocks import Array, StoredArray
from kenyon.data.readers.names import SPLITS, sides_of, split_named, split_to_test_on

# What `kenyon embed` writes beside the samples.
PROVENANCE = ("fingerprint", "backbone", "checksum", "data_set", "notes", "revision")
_DOCUMENTED = ("train_x", "train_y", "test_x", "test_y", "classes")
_ROLES = {
    "x": "xs?|data|images?|imgs?|features?|feats?|inputs?|embeddings?|embs?|samples",
    "y": "ys?|labels?|lbls?|targets?",
    "domain": "domains?",
    "group": "groups?",
}
_SPLITS = SPLITS | {"train": f"{SPLITS['train']}|tr", "test": f"{SPLITS['test']}|te"}
_CLASS_NAMES = "classes|listclasses|(?:class|label|target)names"


def divided_by_split(arrays: dict[str, Array]) -> dict[str, Array]:
    """x, y and `split`, which names each sample's split, as train_x, test_x and so on."""
    key = next((key for key in arrays if key.lower() == "split" and arrays[key].dtype.kind in "UO"), None)
    roles = {name: role for name in arrays if (role := standard_key(name)) in _ROLES}
    if (
        key is None
        or "x" not in roles.values()
        or any(arrays[n].shape[:1] != arrays[key].shape for n in roles)
    ):
        return arrays
    names, split = np.unique(np.asarray(arrays[key]).astype(str), return_inverse=True)
    divided = {name: array for name, array in arrays.items() if name != key and name not in roles}
    train, test, _ = sides_of(names.tolist())
    rest = [index for index in range(len(names)) if index not in train + test]
    for side, indices in {"train": train, "test": test, "validation": rest}.items():
        for name in roles if indices else ():
            divided[f"{side}_{name}"] = np.asarray(arrays[name])[np.isin(split, indices)]
    return divided


def standard_keys(arrays: Mapping[str, Array]) -> tuple[dict[str, str], list[str]]:
    """The user's key for each of ours (train_x, test_y, classes...), and the keys that are left unused."""
    spellings: dict[str, list[str]] = {}
    for key, array in arrays.items():
        standard = standard_key(key)
        unreadable = standard == "classes" and isinstance(array, StoredArray) and array.dtype.hasobject
        if standard and (key in _DOCUMENTED or (array.shape and not unreadable)):
            spellings.setdefault(standard, []).append(key)
    for role in _ROLES:  # a name with no split is the training set's, unless that has its own
        if role in spellings and f"train_{role}" not in spellings:
            spellings[f"train_{role}"] = spellings.pop(role)
    if "domains" in spellings and "train_domain" not in spellings:
        spellings["train_domain"] = spellings.pop("domains")
    if not spellings.keys() & {"train_x", "train_y"}:
        raise UserError(f"It holds {list(arrays)[:8]}. Save train_x, train_y, test_x and test_y.")
    test = split_to_test_on({name[:-2] for name in spellings if name.endswith(("_x", "_y"))})
    keys = {}
    for standard, found in spellings.items():
        split, _, role = standard.partition("_")
        if split in ("train", test, "classes", "domains"):
            if len(found) > 1 and standard not in found:
                raise UserError(f"Both {found[0]} and {found[1]} could be {standard}. Keep one of them.")
            keys[f"test_{role}" if split == test else standard] = standard if standard in found else found[0]
    unused = [key for key in arrays if key not in (*keys.values(), *PROVENANCE)]
    if "train_x" in keys and "test_x" not in keys:
        _refuse_hidden_test_set(arrays, unused, keys["train_x"])
    return keys, unused


def standard_key(key: str) -> str | None:
    """Such as train_x; or a bare role, such as x, for a name with no split."""
    letters = re.sub("[^a-z0-9]", "", key.lower())
    if letters == "domains":
        return letters
    if re.fullmatch(_CLASS_NAMES, letters):
        return "classes"
    for role, roles in _ROLES.items():
        if re.fullmatch(roles, letters):
            return role
        for split, splits in _SPLITS.items():
            if re.fullmatch(f"(?:{splits})(?:set)?(?:{roles})|(?:{roles})(?:{splits})(?:set)?", letters):
                return f"{split}_{role}"
    return None


def _refuse_hidden_test_set(arrays: Mapping[str, Array], unused: list[str], train_x: str) -> None:
    """Making up a test set is wrong if the user's own is there under a name that we do not know."""
    for key in unused:
        shape, split = arrays[key].shape, split_named(key)
        if not shape or (split == "train" and split_named(train_x)):
            continue  # a setting, or more about the training set
        holds_samples = len(shape) > 1 and shape[1:] == arrays[train_x].shape[1:]
        if split or key.lower() in ("split", "splits") or holds_samples:
            raise UserError(
                f"There is no test_x, and {key} may hold or mark your test set, or may be something else. "
                f"Save the test set as test_x and test_y, or remove {key} to have one held out."
            )
