"""Reading, drawing, tracing and writing glyphs and fonts."""
