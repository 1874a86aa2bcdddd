"""PACS: seven classes as photos, art paintings, cartoons and sketches."""

from kenyon.data.readers.domains import read_domain_folders
from kenyon.data.sets.archives import Archive
from kenyon.data.sets.declaration import DataSet

_COMMIT = "d586a6cf3db84896fb6cc465c7bf51bdaf6d65d8"
ARCHIVE = Archive(
    "pacs", f"https://github.com/MachineLearning2020/Homework3-PACS/archive/{_COMMIT}.tar.gz", md5=None
)

PACS = DataSet(
    "pacs",
    lambda: read_domain_folders(ARCHIVE.downloaded()),
    source=ARCHIVE.url,
    checksum="b83e6f5a62aae59f",
    split="none: of its 9,991 images, a fifth of each class of each domain is held out",
    licence="none stated in this copy; the images belong to their makers",
    citation="Da Li, Yongxin Yang, Yi-Zhe Song and Timothy M. Hospedales, "
    "Deeper, Broader and Artier Domain Generalization, ICCV 2017",
)
