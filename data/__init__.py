"""Getting data: downloads, the cache, images, embeddings and connectome tables."""

DEFAULT_BACKBONE = "resnet18.tv_in1k"
