"""Sheets to write glyphs on: printing them, and reading photos and scans of them."""
