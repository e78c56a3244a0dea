"""File formats. Readers treat a file as data: they run nothing from it and allocate no more than it holds."""
