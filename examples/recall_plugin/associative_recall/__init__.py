"""Importing this registers the environment. Code is named by string, so that `import kenyon` stays quick."""

import kenyon

kenyon.register_env(
    "recall/AssociativeRecall-v0",
    protocol="associative_recall.protocol:RecallProtocol",
    entry_point="associative_recall.env:RecallEnv",
    description="Store pairs of a key and a symbol in one pass, then recall each symbol from a noisy key.",
)
