"""`check`: build the user's model, and find every blocker with its culprit."""
