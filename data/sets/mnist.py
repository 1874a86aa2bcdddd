"""MNIST through torchvision, which checks each file's MD5."""

from kenyon.data.errors import import_extra
from kenyon.data.readers.arrays import samples_from_arrays
from kenyon.data.samples import Samples
from kenyon.data.sets.archives import downloading, kept_as_npz
from kenyon.data.sets.declaration import DataSet

SOURCE = "https://ossci-datasets.s3.amazonaws.com/mnist/"


def _download(root: str) -> Samples:
    reader = import_extra("torchvision.datasets", "vision").MNIST
    with downloading("mnist", SOURCE):
        splits = {split: reader(root, train=split == "train", download=True) for split in ("train", "test")}
    arrays = {f"{name}_x": split.data.numpy() for name, split in splits.items()}
    arrays |= {f"{name}_y": split.targets.numpy() for name, split in splits.items()}
    return samples_from_arrays(arrays, "the official split")


MNIST = DataSet(
    "mnist",
    lambda: kept_as_npz("mnist", _download),
    source=SOURCE,
    checksum="4b6e85059e8e2851",
    split="60,000 training and 10,000 test images",
    licence="none stated in this copy",
    citation="Yann LeCun, Corinna Cortes and Christopher Burges, The MNIST Database of Handwritten Digits",
)
