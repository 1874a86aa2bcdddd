"""Getting data: downloads, the cache, images, embeddings and connectome tables."""

DEFAULT_BACKBONE = "resnet18.tv_in1k"
DEFAULT_TEXT_BACKBONE = "sentence-transformers/all-MiniLM-L6-v2"
QUICKEST_BACKBONE = "mobilenetv3_small_100.lamb_in1k"
