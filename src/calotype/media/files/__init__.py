"""Finding inputs, planning outputs, and the limits on both."""
