"""What Python programs call to run searches. `fastqd` exports it."""
