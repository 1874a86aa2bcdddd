"""Pretrained networks that turn images or text into features."""
