"""From a grey glyph to outlines: find its edges, part them into lines and curves, and fit those to the greys."""
