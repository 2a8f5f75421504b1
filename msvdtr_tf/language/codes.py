"""The one table of languages: their codes, and the names that people write for them.

The list is short on purpose: in all of ISO 639, "id", "my", "to" and "val" are languages too.
Any other language is named with `source`, `target` or `columns`.
"""

import unicodedata
from functools import lru_cache

_SPELLINGS = """
    en eng english ingilizce; tr tur turkish turkce; de deu ger german deutsch almanca;
    fr fra fre french francais fransizca; es spa spanish espanol ispanyolca; it ita italian;
    pt por portuguese; nl nld dutch; sv swe swedish; da danish; fi finnish; pl polish;
    cs ces czech; sk slovak; sl slovene slovenian; hr croatian; sr serbian; bs bosnian;
    mk macedonian; bg bulgarian; ro ron romanian; hu hungarian; el greek; sq albanian;
    et estonian; lv latvian; lt lithuanian; ru rus russian rusca; uk ukr ukrainian;
    az aze azerbaijani azeri; kk kazakh; ky kyrgyz; uz uzbek; tk turkmen; ku kurdish kurtce;
    ka georgian; hy armenian; ar ara arabic arapca; fa fas persian farsi; he hebrew; ur urdu;
    hi hin hindi; bn bengali; ta tamil; te telugu; gu gujarati; th thai; vi vietnamese;
    tl tagalog; sw swahili; ca catalan; eu basque; zh zho chinese; ja jpn japanese; ko kor korean
"""
_CODES = {name: names[0] for names in map(str.split, _SPELLINGS.split(";")) for name in names}
# These languages lower I to ı: Turkish, Azerbaijani, Crimean Tatar and Gagauz.
DOTLESS_I_LANGUAGES = frozenset({"tr", "az", "crh", "gag"})


def fold(name: str) -> str:
    """Lower-case a name and take the marks off its letters: İngilizce becomes ingilizce."""
    letters = unicodedata.normalize("NFD", name.replace("ı", "i"))
    return "".join(letter for letter in letters if not unicodedata.combining(letter)).lower()


@lru_cache(maxsize=256)
def language_code(name: str) -> str | None:
    """Return `tr` for tr, TR, tur, Turkish or Türkçe, and None for a name that is not listed."""
    return _CODES.get(fold(name.strip()))


def canonical(name: str) -> str:
    """Return the name under which a corpus holds the language that a user calls `name`."""
    return language_code(name) or name


def base_language(name: str) -> str:
    """Return the code without a region: `tr` for tr-TR or Türkçe, and `gag` for GAG_MD."""
    base = name.strip().replace("_", "-").partition("-")[0]
    return language_code(base) or base.lower()
