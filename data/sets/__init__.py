"""The data sets that ship with kenyon, a declaration each."""

from kenyon.data.errors import UserError
from kenyon.data.sets import cifar, cub, digits, imagenet_r, mnist, pacs
from kenyon.data.sets.declaration import DataSet

DATA_SETS: dict[str, DataSet] = {}


def register_data_set(declaration: DataSet) -> None:
    """Let `load_dataset`, environments and `kenyon embed` find a data set by its name."""
    if not isinstance(declaration, DataSet):
        raise UserError(f"register_data_set takes a DataSet(name, load, ...), not {declaration!r}.")
    known = DATA_SETS.get(declaration.name, declaration)
    if (known.source, known.checksum) != (declaration.source, declaration.checksum):
        raise UserError(f"Another data set is already called {declaration.name!r}. Choose another name.")
    DATA_SETS[declaration.name] = declaration  # a notebook or a reloaded module may declare it again


register_data_set(cifar.CIFAR100)
register_data_set(cifar.CIFAR10)
register_data_set(digits.DIGITS)
register_data_set(mnist.MNIST)
register_data_set(pacs.PACS)
register_data_set(imagenet_r.IMAGENET_R)
register_data_set(cub.CUB200)
