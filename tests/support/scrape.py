"""Reads the HTTP port of a running broker."""

from contextlib import closing
from http.client import HTTPConnection

from harness import PATIENCE_SECONDS, Broker


def get(broker: Broker, path: str) -> tuple[int, str]:
    """The status and the body."""
    with closing(HTTPConnection(broker.http, timeout=PATIENCE_SECONDS)) as connection:
        connection.request("GET", path)
        response = connection.getresponse()
        return response.status, response.read().decode()


def scrape(broker: Broker) -> dict[str, float]:
    """Each metric's value, by its name and labels as the page spells them."""
    status, page = get(broker, "/metrics")
    assert status == 200, page
    samples = (line.rsplit(" ", 1) for line in page.split("\n")[:-1] if not line.startswith("#"))
    return {series: float(value) for series, value in samples}
