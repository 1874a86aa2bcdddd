"""What is asked of an agent: the streams and their Gymnasium and Avalanche views."""

from kenyon.data.errors import UserError, import_extra, unknown_name

__all__ = ["UserError", "import_extra", "unknown_name"]
