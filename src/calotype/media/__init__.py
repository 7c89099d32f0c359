"""The only code that opens a user's media files."""
