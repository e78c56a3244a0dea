"""XML as labelling tools write it, which is not always as the standard has it."""

import codecs
import re
from pathlib import Path
from xml.etree import ElementTree

from zoospore._formats.records import Damaged
from zoospore.dataset._readers import files

_DECLARED_ENCODING = re.compile(rb"""\s*<\?xml[^>]*encoding\s*=\s*["']([-\w]+)""")
#: Windows says GB2312 and writes its superset, and a declaration in single bytes is not in UTF-16.
_MEANT_ENCODINGS = {"gb2312": "gb18030", "gbk": "gb18030", "utf-16": "utf-8"}
_BARE_AMPERSAND = re.compile(r"&(?!(?:amp|lt|gt|quot|apos|#\d+|#x[0-9a-fA-F]+);)")


def parse(path: Path) -> tuple[ElementTree.Element, str]:
    """The root and the file's encoding. Undecodable bytes matter only in what `text_of` is asked for."""
    with path.open("rb") as raw:
        declared = _DECLARED_ENCODING.match(raw.read(256))
    try:
        encoding = codecs.lookup(declared[1].decode() if declared else "utf-8").name
    except LookupError as error:
        raise Damaged(f"it declares an {error}") from None
    encoding = _MEANT_ENCODINGS.get(encoding, encoding)
    with files.text(path, encoding=encoding, errors="replace") as stream:
        content = stream.read().lstrip("\ufeff \t\r\n")
    if "<!ENTITY" in content:
        raise Damaged("it declares XML entities")
    return ElementTree.fromstring(_BARE_AMPERSAND.sub("&amp;", content)), encoding


def text_of(element: ElementTree.Element | None) -> str:
    """Without the space around it; empty if there is no element."""
    text = "" if element is None else "".join(element.itertext()).strip()
    if "\N{REPLACEMENT CHARACTER}" in text:
        raise Damaged(f"{text!r} is not in the encoding that the file declares, which is UTF-8 by default")
    return text
