"""The error for input that the user can mend."""

from collections.abc import Iterable
from difflib import get_close_matches

_MOST_CHOICES_SHOWN = 20


class InputError(ValueError):
    """Bad data or settings. The message is one line that names the cause and the fix."""


def unknown(what: str, name: object, choices: Iterable[object]) -> InputError:
    """Return the error for a name that is not among `choices`, with the nearest one as a hint."""
    names = [str(choice) for choice in choices]
    nearest = get_close_matches(str(name), names, n=1)
    hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
    listed = ", ".join(names[:_MOST_CHOICES_SHOWN]) + (", ..." if len(names) > _MOST_CHOICES_SHOWN else "")
    return InputError(f"Unknown {what} {name!r}.{hint} Choices: {listed or 'none'}.")
