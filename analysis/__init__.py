"""Statistics and reports that read entries and never train."""
