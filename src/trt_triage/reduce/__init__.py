"""`reduce`: the smallest model that fails the same way, fit to attach to a public issue."""
