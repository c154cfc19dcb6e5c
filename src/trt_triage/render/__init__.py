"""Text, Markdown and JSON, all from the one Report."""
