"""What people read of a run or a model: logs, curves, the report and the summary."""
