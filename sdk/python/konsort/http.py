"""Calls to an HTTP API."""

import json
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any

from .failure import Failure


@dataclass
class HttpRequest:
    method: str
    url: str
    headers: dict[str, str] = field(default_factory=dict)
    body: bytes = b""


@dataclass
class HttpResponse:
    status: int
    body: bytes = b""
    headers: dict[str, str] = field(default_factory=dict)
    """Their names are in lower case."""

    def success(self) -> "HttpResponse":
        """This, if its status is 2xx. The failure is transient for 408, 429 and 5xx, and heeds `Retry-After`."""
        if 200 <= self.status < 300:
            return self

        transient = self.status in (408, 429) or self.status >= 500
        seconds = self.headers.get("retry-after", "")
        delay = timedelta(seconds=min(int(seconds), 1 << 32)) if transient and seconds.isdecimal() else None
        raise Failure(f"the API answered {self.status}", transient=transient, retry_after=delay)

    def json(self) -> Any:
        try:
            return json.loads(self.body)
        except ValueError as error:
            raise Failure(f"the API's answer: {error}", transient=True) from error
