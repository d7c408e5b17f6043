"""The one error that users are meant to see."""

from collections.abc import Iterable


class InputError(Exception):
    """A fault in the user's input. Its message names the file, the place and the remedy."""


def listing(names: Iterable[object], most: int = 8) -> str:
    """Names as a message quotes them."""
    quoted = [f'"{str(name)[:80]}"' for name in names]
    return ", ".join(quoted[:most]) + (f" and {len(quoted) - most:,} more" if len(quoted) > most else "")
