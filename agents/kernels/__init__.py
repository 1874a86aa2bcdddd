"""Compiled loops. Nothing outside this folder knows about SIMD."""
