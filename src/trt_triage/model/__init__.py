"""Work on the user's own model: find the culprit, reduce it, repair it."""
