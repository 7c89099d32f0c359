"""FsFont: a whole font from about a hundred drawn glyphs."""
