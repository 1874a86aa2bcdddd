"""Every compiled loop. Nothing outside this folder knows about SIMD.

These files import nothing else of kenyon, so their own text decides whether a cached kernel is stale.
"""
