"""The two ways in which running a fix can fall short."""

TIME_LIMIT = 120.0
"""Seconds, for one tool or one piece of Python."""
MODEL_FILE = "model.onnx"
"""What a fix calls the user's model."""


class FixFailed(Exception):
    """The fix was run and did not work, or may never be run. The message says which."""


class NotRun(Exception):
    """There is no result, so nothing has failed. The message says why."""
