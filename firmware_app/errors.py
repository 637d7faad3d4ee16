"""The ways in which the daemon says no. The text of each is a whole message for the technician."""


class Declined(Exception):
    """A request that cannot be met. Nothing has changed."""


class Fault(Exception):
    """Something is broken. An exam falls silent until it is mended and resumed."""

    def __init__(self, cause: str, remedy: str) -> None:
        super().__init__(f"{cause}: {remedy}")
        self.cause = cause
        self.remedy = remedy


class Bug(Fault):
    """An error that nobody foresaw. Its own text may quote a patient's data, so that is left out."""

    def __init__(self, error: Exception) -> None:
        cause = f"the daemon met an error of its own ({type(error).__name__}; its log says where)"
        super().__init__(cause, "resume, or stop")
