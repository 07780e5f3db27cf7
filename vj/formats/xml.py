"""XML without document types or entities, which no format of ours needs and which can expand without bound."""

from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from vj.errors import VjError

MAX_ELEMENTS = 2_000_000


def _without_comments(data: bytes) -> bytes:
    """Many cascades have comments that XML forbids (rows of dashes, Latin-1 names) and that OpenCV skips.

    Their line breaks stay, so that an error names the right line.
    """
    first, *others = data.split(b"<!--")
    pieces = [first]
    for piece in others:
        comment, _, rest = piece.partition(b"-->")
        pieces += [b"\n" * comment.count(b"\n"), rest]
    return b"".join(pieces)


def parse_xml(data: bytes) -> Element:
    """The root element. Raises VjError for a damaged or outsized file."""
    data = _without_comments(data)
    if b"<!DOCTYPE" in data or b"\0" in data:
        raise VjError("expected UTF-8 XML without a document type or entities")
    if data.count(b"<") > 2 * MAX_ELEMENTS:
        raise VjError(f"the file has over {MAX_ELEMENTS:,} elements")
    try:
        return ElementTree.fromstring(data.strip())
    except (ElementTree.ParseError, LookupError, ValueError) as error:
        raise VjError(f"damaged XML: {error}") from None
