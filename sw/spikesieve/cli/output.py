"""What a command prints on stdout."""

import json
from collections.abc import Mapping
from typing import Any


def emit(result: Mapping[str, Any], summary: str, *, as_json: bool) -> None:
    """Print the result for a program, or its summary for a person."""
    print(json.dumps(result, allow_nan=False, default=str) if as_json else summary)
