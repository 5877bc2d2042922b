"""Expected failures. Each message names the cause and, where there is one, the remedy."""


class VladdaskError(Exception):
    """The work failed. The command line prints the message and exits with 1."""


class InputError(VladdaskError, ValueError):
    """A wrong argument, setting or input. The command line exits with 2."""


class TransientError(VladdaskError):
    """A failure of storage or of the cluster that another attempt may not meet."""


class UnreadableImageError(InputError):
    """One image cannot be used. `transient` says that the same file may read well next time."""

    def __init__(self, reason: str, transient: bool = False) -> None:
        super().__init__(reason, transient)
        self.reason = reason
        self.transient = transient

    def __str__(self) -> str:
        return self.reason


class DamagedError(VladdaskError):
    """A file of a stored object is missing or fails its checksum."""

    def __init__(self, name: str, problem: str) -> None:
        super().__init__(name, problem)
        self.name = name
        self.problem = problem

    def __str__(self) -> str:
        return f"The store is damaged: {self.problem}. `vladdask run` rebuilds it."
