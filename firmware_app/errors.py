"""The two ways in which the daemon says no. The text of each is a whole message for the technician."""


class Declined(Exception):
    """A request that cannot be met. Nothing has changed."""


class Fault(Exception):
    """Something is broken. An exam falls silent until it is mended and resumed."""

    def __init__(self, cause: str, remedy: str) -> None:
        super().__init__(f"{cause}: {remedy}")
        self.cause = cause
        self.remedy = remedy
