"""Range checks for the fields of frozen settings."""

from numbers import Integral, Real

from spikesieve.errors import InputError


def check_range(owner: object, name: str, least: float, most: float) -> None:
    """Refuse a field outside its range. Integer bounds ask for an integer."""
    value, whole = getattr(owner, name), isinstance(least, int)
    fits = isinstance(value, Integral if whole else Real) and not isinstance(value, bool)
    if not (fits and least <= value <= most):
        raise InputError(
            f"{type(owner).__name__}: {name} must be {'an integer' if whole else 'a number'} "
            f"from {least:,} to {most:,}, not {value!r}"
        )
    object.__setattr__(owner, name, int(value) if whole else float(value))
