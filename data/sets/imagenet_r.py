"""ImageNet-R: paintings, cartoons, toys and other renditions of 200 ImageNet classes."""

from kenyon.data.sets.archives import Archive
from kenyon.data.sets.declaration import DataSet

ARCHIVE = Archive(
    "imagenet-r",
    "https://people.eecs.berkeley.edu/~hendrycks/imagenet-r.tar",
    md5="a61312130a589d0ca1a8fca1f2bd3337",
)

IMAGENET_R = DataSet(
    "imagenet-r",
    ARCHIVE.downloaded,
    source=ARCHIVE.url,
    images=30_000,
    split="none: of its 30,000 images, a fifth of each class is held out",
    licence="the images belong to their makers; see github.com/hendrycks/imagenet-r for its terms",
    citation="Dan Hendrycks et al., The Many Faces of Robustness: "
    "A Critical Analysis of Out-of-Distribution Generalization, ICCV 2021",
    read_official=ARCHIVE.unpacked_copy,
)
