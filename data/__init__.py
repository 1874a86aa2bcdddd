"""Getting data: downloads, the cache, images, embeddings and connectome tables."""
