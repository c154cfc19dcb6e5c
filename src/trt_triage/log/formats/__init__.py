"""Unwrap the formats that logs are kept in, each with its own parser."""
