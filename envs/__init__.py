"""What is asked of an agent: the streams and their Gymnasium and Avalanche views."""

from kenyon.data.errors import DownloadError, UserError, import_extra, unknown_name
from kenyon.data.files import write_atomically

__all__ = [
    "DownloadError",
    "UserError",
    "import_extra",
    "unknown_name",
    "write_atomically",
]
