"""Reaching a scheduler. Whoever can do that can run code on its workers, hence TLS."""

import warnings
from urllib.parse import urlsplit

from distributed import Client, Security
from distributed.versions import VersionMismatchWarning

from skillratchet.core.errors import Stopped, UserError
from skillratchet.core.faults import describe
from skillratchet.core.hosts import is_loopback

_VARIABLES = "DASK_DISTRIBUTED__COMM__TLS__CA_FILE, ...__CLIENT__CERT and ...__CLIENT__KEY"


def is_guarded(address: str) -> bool:
    parts = urlsplit(address)
    return parts.scheme == "tls" or is_loopback(parts.hostname)


def checked_address(given: str) -> str:
    address = given.strip() if "://" in given else f"tcp://{given.strip()}"
    try:
        parts = urlsplit(address)
        is_whole = parts.scheme in ("tcp", "tls") and parts.hostname and parts.port
    except ValueError:
        is_whole = False
    if not is_whole:
        raise UserError(
            f"cluster is a scheduler's address, such as tls://HOST:8786, not {given!r}."
        )
    if not is_guarded(address):
        raise UserError(f"A cluster off loopback needs TLS. Use tls://, and set {_VARIABLES}.")
    _security(address)
    return address


async def connect(address: str) -> Client:
    client = Client(  # type: ignore[no-untyped-call]
        address,
        asynchronous=True,
        set_as_default=False,
        security=_security(address),
    )
    try:
        with warnings.catch_warnings(action="ignore", category=VersionMismatchWarning):
            await client
    except Exception as error:
        cause = describe(error.__cause__ or error)
        raise Stopped(f"The scheduler at {address} cannot be reached ({cause}).") from error
    return client


def _security(address: str) -> Security | None:
    if not address.startswith("tls:"):
        return None
    security = Security(require_encryption=True)  # type: ignore[no-untyped-call]
    try:
        if security.get_connection_args("client")["ssl_context"]:  # type: ignore[no-untyped-call]
            return security
    except OSError as error:
        raise UserError(f"The cluster's certificates cannot be read ({error}).") from error
    raise UserError(f"{address} needs certificates. Set {_VARIABLES}.")
