"""The `spikesieve` command: one module per subcommand, loaded only when it is called."""

import sys
from collections.abc import Sequence

from cyclopts import App, CycloptsError, Parameter

from spikesieve.errors import CheckError, InputError, MissingToolError

# Each name stands for the function `command` in the module of that name.
COMMANDS: dict[str, str] = {}

EXIT_CODES: dict[type[BaseException], int] = {
    CheckError: 1,
    InputError: 2,
    CycloptsError: 2,
    OSError: 2,
    MissingToolError: 3,
    KeyboardInterrupt: 130,
}

app = App(
    name="spikesieve",
    help="Filter event-camera noise, in software or gateware, and test spiking networks under attack.",
    default_parameter=Parameter(negative=()),
    result_action="return_value",
    suppress_keyboard_interrupt=False,
)
for place, (name, summary) in enumerate(COMMANDS.items()):
    app.command(
        f"{__name__}.{name.replace('-', '_')}:command", name=name, help=summary, sort_key=place
    )


def main(arguments: Sequence[str] | None = None) -> int:
    try:
        app(arguments, exit_on_error=False, print_error=False)
    except tuple(EXIT_CODES) as error:
        print(f"spikesieve: {_cause(error)}", file=sys.stderr)
        return next(code for kind, code in EXIT_CODES.items() if isinstance(error, kind))
    return 0


def _cause(error: BaseException) -> str:
    if isinstance(error, KeyboardInterrupt):
        return "interrupted"
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    return str(error)
