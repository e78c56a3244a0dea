"""The methods of Tensor, one mixin for each family of operators."""
