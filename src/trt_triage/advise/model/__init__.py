"""What `check`, `reduce` and `fix` found in a model, as the records that are shown."""
