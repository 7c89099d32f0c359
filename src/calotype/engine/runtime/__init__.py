"""The machine and the process. Every process-wide change lives here."""
