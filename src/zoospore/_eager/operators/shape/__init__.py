"""Making, viewing, indexing and rearranging tensors."""
