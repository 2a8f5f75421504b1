"""The codes of languages, and the names that people write for them.

The main list is short on purpose. Its entries are searched for in file and column names, and the
full ISO 639 list has codes such as "id", "my", "to" and "val". The user names any other language
with `source`, `target` or `columns`.
"""

import re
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
# These count only where a language tag is expected, as in talk.pol.srt.
_TAG_SPELLINGS = """
    nl dut; da dan; fi fin; pl pol; cs cze; sk slk slo; sl slv; hr hrv; sr srp; bs bos; mk mkd;
    bg bul; ro rum; hu hun; el ell gre; sq sqi alb; et est; lv lav; lt lit; kk kaz; ky kir; uz uzb;
    tk tuk; ku kur; ka kat geo; hy hye; fa per; he heb iw; ur urd; bn ben; ta tam; te tel; gu guj;
    th tha; vi vie; tl tgl fil; sw swa; ca cat; eu eus baq; zh chi; no nor nb nob nn; ind id;
    ms msa; is isl ice; af afr; gl glg; cy cym; ga gle; mn mon; ml mal; mr mar; kn; pa; si; km; lo;
    tt tat; ug uig; tg tgk; ps; mt mlt; eo epo; kmr; ckb; crh; gag
"""
_CODES, _TAG_CODES = (
    {name: names[0] for names in map(str.split, spellings.split(";")) for name in names}
    for spellings in (_SPELLINGS, _TAG_SPELLINGS)
)
_TAG = re.compile(r"[^-_]+(-[\w-]+|_[A-Za-z]{2})?")
# These languages lower I to ı: Turkish, Azerbaijani, Crimean Tatar and Gagauz.
DOTLESS_I_LANGUAGES = frozenset({"tr", "az", "crh", "gag"})


def fold(name: str) -> str:
    """Lower-case a name and remove its accents, so that İngilizce becomes ingilizce."""
    letters = unicodedata.normalize("NFD", name.replace("ı", "i"))
    return "".join(letter for letter in letters if not unicodedata.combining(letter)).lower()


@lru_cache(maxsize=256)
def language_code(name: str) -> str | None:
    """Return `tr` for tr, TR, tur, Turkish or Türkçe, and None for a name that is not listed."""
    return _CODES.get(fold(name.strip()))


def canonical(name: str) -> str:
    """Return the code of a listed language, and any other name unchanged."""
    return language_code(name) or name


def base_language(name: str) -> str:
    """Return the code without a region: `tr` for tr-TR or Türkçe, and `gag` for GAG_MD."""
    base = name.strip().replace("_", "-").partition("-")[0]
    return language_code(base) or base.lower()


def tag_language(tag: str) -> str | None:
    """Return the code for a language tag such as tr, pol or pt-BR, or None if it is not one."""
    base = base_language(tag)
    return (language_code(base) or _TAG_CODES.get(base)) if _TAG.fullmatch(tag) else None
