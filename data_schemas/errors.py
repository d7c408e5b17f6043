"""The one error that users are meant to see."""


class InputError(Exception):
    """A fault in the user's input. Its message names the file, the place and the remedy."""
