"""Comparing names and ids as people spell them."""

import re
import unicodedata

_UNIT = r"district|county|province|region|state|municipality|department|governorate|prefecture|distrito|provincia"


def words(text: str) -> list[str]:
    """Lower case, without accents or punctuation."""
    plain = "".join(c for c in unicodedata.normalize("NFKD", text) if not "\u0300" <= c <= "\u036f")
    return "".join(
        c if unicodedata.category(c)[0] in "LNM" else " " for c in plain.casefold().replace("đ", "d")
    ).split()


def folded(text: str) -> str:
    """The same for "São Tomé" and "SAO  TOME", and for "08111", "8111" and "8111.0"."""
    if number := re.fullmatch(r"0*(\d+)(\.0+)?", text):
        return number[1]
    parts = words(text)
    return ("." if all(part.isdecimal() for part in parts) else "").join(parts) or text


def bare(text: str) -> str:
    """Also the same for "Abim" and "Abim District"."""
    return folded(re.sub(rf"^({_UNIT})( of| de)? | ({_UNIT})$", "", " ".join(words(text))))
