"""What the rules in the operators' records are written with: types, expressions, labels and export terms."""
