"""The program's exit statuses, as exceptions."""

WRONG_USAGE = 2
STOPPED = 75


class Error(RuntimeError):
    """Covey failed. The text is its message."""


class UsageError(Error, ValueError):
    """The model, the data or an option is wrong, and nothing was trained."""


class Stopped(SystemExit):
    """A signal or the end of the allocation stopped the run, with a checkpoint.

    Unless it is caught, the script exits with 75, as the program does.
    """

    def __init__(self, status: int = STOPPED) -> None:
        super().__init__(status)
