"""`fix`: rewrite a model until it builds, and write it only if it still computes the same."""
