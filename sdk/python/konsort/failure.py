"""Why there is no plan."""

from datetime import timedelta


class Failure(Exception):
    """Raise this to fail a call. Its message is shown in the CR's status.

    The host retries a transient failure, no sooner than after `retry_after`.
    After any other, it waits for a change or a resync.
    """

    def __init__(self, message: str, *, transient: bool = False, retry_after: timedelta | None = None) -> None:
        super().__init__(message)
        self.transient = transient or retry_after is not None
        self.retry_after = retry_after
