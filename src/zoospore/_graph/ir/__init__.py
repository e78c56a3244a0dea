"""The intermediate representation: typed, single assignment, with nested regions."""
