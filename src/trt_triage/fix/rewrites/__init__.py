"""One rewrite per module, each named `REWRITE`. A new file here needs no registration."""
