"""Fetch over HTTP. FFmpeg is not left to do it, since it checks no certificate of what a playlist leads to."""

import contextlib
import http.client
import ssl
import string
import urllib.error
import urllib.request
from collections.abc import Iterator
from urllib.parse import quote, unquote, urlsplit

from vj.errors import VjError

SECONDS_OF_SILENCE = 10
RETRY_DELAYS = (0.25, 1.0, 2.0, 4.0)
"""Seconds before each new try."""
CHUNK_BYTES = 1 << 16
UNTRUSTED = "no secure connection; if its certificate is your own, name it in SSL_CERT_FILE"


class CutShortError(VjError):
    """The server closed the connection before the end that it had promised."""


class Web:
    """Keeps one source's cookies and passwords, and gives each only to its own host."""

    def __init__(self) -> None:
        self._passwords = urllib.request.HTTPPasswordMgrWithDefaultRealm()
        self._opener = urllib.request.OpenerDirector()
        for handler in (  # Not those for file: and ftp:, so that no playlist or redirect can lead there.
            urllib.request.ProxyHandler(),
            urllib.request.HTTPHandler(),
            urllib.request.HTTPSHandler(context=ssl.create_default_context()),
            urllib.request.DataHandler(),
            urllib.request.UnknownHandler(),
            urllib.request.HTTPCookieProcessor(),
            urllib.request.HTTPRedirectHandler(),
            urllib.request.HTTPDigestAuthHandler(self._passwords),
            urllib.request.HTTPBasicAuthHandler(self._passwords),
            urllib.request.HTTPDefaultErrorHandler(),
            urllib.request.HTTPErrorProcessor(),
        ):
            self._opener.add_handler(handler)

    def open(self, address: str, part: range | None = None) -> http.client.HTTPResponse:
        """Ask for all of it, or for a `part` of its bytes."""
        headers = {"User-Agent": "vj"} | ({"Range": f"bytes={part.start}-{part.stop - 1}"} if part else {})
        with _errors_without_addresses():
            parts = urlsplit(address)
            login, _, host = parts.netloc.rpartition("@")
            if login:
                user, _, password = login.partition(":")
                self._passwords.add_password(None, f"{parts.scheme}://{host}", unquote(user), unquote(password))
            path, query = (quote(text, string.punctuation) for text in (parts.path, parts.query))
            address = parts._replace(netloc=host, path=path, query=query).geturl()
            return self._opener.open(urllib.request.Request(address, headers=headers), timeout=SECONDS_OF_SILENCE)


def chunks_of(response: http.client.HTTPResponse) -> Iterator[bytes]:
    """Its body, as it arrives."""
    with _errors_without_addresses():
        while chunk := response.read1(CHUNK_BYTES):
            yield chunk
        if getattr(response, "length", None):
            raise http.client.IncompleteRead(b"")


@contextlib.contextmanager
def _errors_without_addresses() -> Iterator[None]:
    """The library's own messages may quote a password."""
    try:
        yield
    except urllib.error.HTTPError as error:
        error.close()
        raise VjError(f"the server answers {error.code} {http.client.responses.get(error.code, '')}".strip()) from None
    except http.client.IncompleteRead:
        raise CutShortError("the server broke off") from None
    except (ValueError, OSError, http.client.HTTPException) as error:
        cause = error.reason if isinstance(error, urllib.error.URLError) else error
        if isinstance(cause, ssl.SSLCertVerificationError):
            raise VjError(UNTRUSTED) from None
        if isinstance(cause, TimeoutError):
            raise VjError(f"it was silent for {SECONDS_OF_SILENCE} s") from None
        raise VjError(getattr(cause, "strerror", None) or "the address or the answer is not valid HTTP") from None
