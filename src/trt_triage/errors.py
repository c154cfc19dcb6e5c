"""The one error that users are meant to see."""


class InputError(Exception):
    """Bad usage or unreadable input. The command line prints it as one line and exits with 2."""
