"""MindRecord: a data file of pages, with an SQLite index beside it."""
