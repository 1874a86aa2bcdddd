"""The static site: a page of tables, and a page for each entry."""
