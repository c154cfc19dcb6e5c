"""What a rewrite is, and the tools that it is written with. The rewrites are in `rewrites/`."""
