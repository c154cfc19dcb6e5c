"""For maintainers: draft a pattern, review it, record its runs, publish it."""
