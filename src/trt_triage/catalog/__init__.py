"""The schema of patterns/ and kb/, and the catalogue compiled from them."""
