"""Exceptions that also say as values what went wrong, as those of the compiled half do."""

from collections.abc import Sequence
from typing import TypeVar

Raised = TypeVar("Raised", bound=Exception)


def described(
    error: Raised, argument: str | None = None, index: int | None = None, bytes_needed: int | None = None
) -> Raised:
    """The same exception, with the three attributes that all of ours have."""
    vars(error).update(argument=argument, index=index, bytes_needed=bytes_needed)
    return error


def bad_value(argument: str, complaint: str, at: Sequence[int] = ()) -> ValueError:
    """The message starts with the argument's name, and the subscripts of the entry at fault."""
    return described(ValueError(f"{argument}{list(at) or ''} {complaint}"), argument, at[0] if at else None)


def bad_type(argument: str, complaint: str) -> TypeError:
    return described(TypeError(f"{argument} {complaint}"), argument)
