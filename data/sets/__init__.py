"""The data sets that ship with kenyon, a declaration each."""
