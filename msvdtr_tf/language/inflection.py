"""Inflects Turkish nouns, names and verbs.

A suffix is always given in one spelling: a noun's as after "kedi" (`yi`, `lerden`), and a verb's as
after "eri-" (`yor`, `miş`). A `Stem` holds what is needed to fit it to another word. Words with the
same endings share a pattern, so a TensorFlow graph can inflect with one small table.
"""

import re
from functools import cache
from importlib.resources import files
from typing import NamedTuple

VOWELS = "aeıioöuü"
VOICELESS = "çfhkpsşt"
_PLAIN = str.maketrans("âîû", "aiu")
_HIGH = dict(zip(VOWELS, "ıiıiuüuü", strict=True))
_SOFT = {"p": "b", "ç": "c", "t": "d", "k": "ğ"}

# Each case, as it is spelled after "kedi", after "kediler" and after "kedisi".
_CASES = (
    ("", "", ""),
    ("yi", "i", "ni"),
    ("ye", "e", "ne"),
    ("de", "de", "nde"),
    ("den", "den", "nden"),
    ("nin", "in", "nin"),
    ("yle", "le", "yle"),
    ("deki", "deki", "ndeki"),
    ("dir", "dir", "dir"),
    ("ydi", "di", "ydi"),
    ("deyken", "deyken", "ndeyken"),
    ("deydi", "deydi", "ndeydi"),
    ("dedir", "dedir", "ndedir"),
)
_OWNERS = ("m", "miz", "n", "niz", "lerim", "lerimiz", "leriniz")
# Where two suffixes are spelled alike after a word, the earlier one is the likelier.
NOUN_SUFFIXES = tuple(
    dict.fromkeys(
        [
            *(plain for plain, _, _ in _CASES),
            *(f"ler{case}" for _, case, _ in _CASES),
            *(owner + case for owner in ("si", "leri") for _, _, case in _CASES),
            *(owner + case for owner in _OWNERS for _, case, _ in _CASES[:10]),
            *("li", "siz", "lik", "yim", "yiz", "yken", "ymiş", "ninki", "deyim"),
        ]
    )
)
_PASSIVE = "miş en iyor di ir mişti miştir mektedir ecek mesi diği erek ebilir"
_ACTIVE = """yor yorlar yordu yorum yoruz yorsun yorken yen yenler miş mişti miştir mişler di diler
    dim dik din r rler rken rdi rim mek meye meyi mekte mektedir me mesi mesini mesine meden yerek
    yip yecek diği diğini diğinde dikten dikleri medi mez miyor yebilir meli yin"""
VERB_SUFFIXES = ("", *_ACTIVE.split(), *(f"il{suffix}" for suffix in _PASSIVE.split()))
# A compound such as "okul otobüsü" ends in a possessive, which goes between plural and case.
_IN_COMPOUND = {
    **{plain: f"si{owned}" for plain, _, owned in _CASES},
    **{f"ler{case}": f"leri{owned}" for _, case, owned in _CASES if case != "i"},
    **{suffix: f"si{suffix}" for suffix in ("yim", "yiz", "yken", "ymiş", "ninki")},
    "deyim": "sindeyim",
}
# An abbreviation such as "ABD" is read letter by letter, and a consonant's name ends in "e".
_SPELLED_OUT = re.compile(r"(?=[A-ZÇĞİÖŞÜ]+$)(.|.{0,2}[^AEIİOÖUÜ])[^AEIİOÖUÜ]")
_AORIST_IN_IR = re.compile("al|bil|bul|dur|gel|gör|kal|ol|öl|san|var|ver|vur")


class Stem(NamedTuple):
    """A word, ready to be inflected.

    Attributes:
        hard: Its spelling alone and before a consonant, such as "kitap".
        soft: Its spelling before a vowel, such as "kitab".
        pattern: Its class and the sound of its end, such as "noun ak".
    """

    hard: str
    soft: str
    pattern: str

    def inflect(self, suffix: str) -> str:
        """Add a suffix to the word.

        Args:
            suffix: One of the keys of `forms`.

        Returns:
            The inflected word.

        >>> noun("kitap").inflect("yi"), noun("okul otobüsü").inflect("lerde")
        ('kitabı', 'okul otobüslerinde')
        >>> verb("oynamak").inflect("yor"), noun("Ankara").inflect("den")
        ('oynuyor', "Ankara'dan")
        """
        added = endings(self.pattern)[suffix]
        return (self.soft if added and added[0] in VOWELS else self.hard) + added

    def forms(self) -> dict[str, str]:
        """Return the word with each suffix that it can take, the commonest first.

        Returns:
            The words by suffix. A noun's is spelled as after "kedi", and a verb's as after "eri-".
        """
        return {suffix: self.inflect(suffix) for suffix in endings(self.pattern)}


def lower(text: str) -> str:
    """Lower-case Turkish text, in which I and İ are different letters."""
    return text.replace("I", "ı").replace("İ", "i").lower()


def noun(text: str, accusative: str = "") -> Stem:
    """Analyse a noun or a noun phrase. One whose last word has a capital is taken for a name.

    Args:
        text: The dictionary form.
        accusative: Its accusative, which shows any irregularity. Without it, the last word is
            looked up in a list of common nouns, or else follows the general rules.
    """
    before, space, word = text.rpartition(" ")
    before, form = before + space, accusative.rpartition(" ")[2].replace("'", "")
    is_compound = _is_compound(lower(word), lower(form), has_modifier=bool(before))
    if not word.islower():
        kind = "title" if is_compound else "name"
        sound = "e" if _SPELLED_OUT.fullmatch(word) else _sound(lower(word))
        return Stem(text, text, f"{kind} {sound}")
    if is_compound:
        word, form = _without_possessive(word), word
    else:
        form = form or known_nouns().get(word, "")
    kind = "compound" if is_compound else "noun"
    if word == "su":
        return Stem(f"{before}su", f"{before}suy", f"{kind} uy")
    sound = _sound(word)
    if len(sound) == 1:
        return Stem(before + word, before + word, f"{kind} {sound}")
    if form[-1:] not in tuple("ıiuü"):
        return Stem(before + word, before + _softened(word), f"{kind} {sound}")
    return Stem(before + word, before + form[:-1], f"{kind} {form[-1]}{sound[1]}")


def verb(infinitive: str) -> Stem:
    """Analyse a verb, given with -mak or -mek."""
    stem = infinitive[:-3]
    word = stem.rpartition(" ")[2]
    vowels, sound = _vowels(word), _sound(word)
    if sound in "ae":  # the vowel gives way to "-iyor", which follows the one before it
        return Stem(stem, stem[:-1], f"verb {_HIGH[vowels[-2:][0]]}{sound}")
    softens = bool(re.search(r"^(et|git|tat|güt)$|(ss|yr|yb|yd|ff|ll|hs|şf|ps|dd|hv|rk)et$", word))
    is_short = softens or (len(vowels) == 1 and not _AORIST_IN_IR.fullmatch(word))
    sound = sound[0] + "l" if word.endswith("l") else sound
    soft = f"{stem[:-1]}d" if softens else stem
    return Stem(stem, soft, f"{'short-verb' if is_short else 'verb'} {sound}")


@cache
def endings(pattern: str) -> dict[str, str]:
    """Return how each suffix is spelled after the words of a pattern."""
    kind, sound = pattern.split()
    if kind.endswith("verb"):
        return {suffix: _verb_ending(kind, sound, suffix) for suffix in VERB_SUFFIXES}
    return {suffix: _noun_ending(kind, sound, suffix) for suffix in NOUN_SUFFIXES}


def name_patterns() -> list[str]:
    """Return the patterns that a name, a number or a foreign word can have."""
    return [f"name {vowel}{end}" for end in ("", "m", "k") for vowel in "ieaıoöuü"]


@cache
def known_nouns() -> dict[str, str]:
    """Return the accusatives of the common nouns that the general rules would get wrong."""
    text = files(__package__).joinpath("turkish_nouns.txt").read_text("utf-8")
    return dict(line.split() for line in text.splitlines())


def _noun_ending(kind: str, sound: str, suffix: str) -> str:
    if kind in ("compound", "title"):
        suffix = _IN_COMPOUND.get(suffix, suffix)
    if kind == "title":  # as in "Van Gölü'nde", whose possessive is part of the name
        suffix = re.sub("^si(?!z)", "", suffix)
    elif len(sound) == 2 and not (sound == "uy" and re.match("y[^aei]", suffix)):
        # After a consonant, a suffix loses its buffer letter, or else may gain a vowel.
        suffix, dropped = re.subn("^(?:y|s(?=i(?!z))|n(?=in))", "", suffix)
        suffix = f"i{suffix}" if not dropped and suffix.startswith(("m", "n")) else suffix
    return "'" * bool(suffix and kind in ("name", "title")) + _harmonize(sound, suffix)


def _verb_ending(kind: str, sound: str, suffix: str) -> str:
    if sound[-1] in VOWELS:
        if len(sound) == 2 and suffix.startswith("yor"):
            return _harmonize(sound[0], f"i{suffix}")
        return _harmonize(sound[-1], re.sub("^il", "n", suffix))
    aorist = "er" if kind == "short-verb" else "ir"
    passive = "in" if sound[1] == "l" else "il"
    for old, new in ("yor", "iyor"), ("y", ""), ("r", aorist), ("il", passive):
        if suffix.startswith(old):
            return _harmonize(sound, new + suffix.removeprefix(old))
    return _harmonize(sound, suffix)


def _harmonize(sound: str, suffix: str) -> str:
    """Make each vowel follow the one before it. "-yor", "-ki" and "-ken" never change."""
    if sound.endswith("k"):
        suffix = re.sub("^d", "t", suffix)
    changing, *fixed = re.split("(yor.*|ki$|ken$)", suffix)
    last, letters = sound[0], []
    for letter in changing:
        if letter in "ei":
            last = _HIGH[last] if letter == "i" else "a" if last in "aıou" else "e"
        letters.append(last if letter in "ei" else letter)
    return "".join(letters + fixed)


def _vowels(word: str) -> list[str]:
    return [letter for letter in word.translate(_PLAIN) if letter in VOWELS] or ["e"]


def _sound(word: str) -> str:
    """Return the last vowel, then "k" for a voiceless last consonant or "m" for a voiced one."""
    last = word[-1].translate(_PLAIN)
    return _vowels(word)[-1] + ("" if last in VOWELS else "k" if last in VOICELESS else "m")


def _softened(word: str) -> str:
    if word.endswith(("nk", "log")):
        return word[:-1] + ("g" if word[-1] == "k" else "ğ")
    if len(_vowels(word)) > 1 and re.search(f"[pç]$|[{VOWELS}]k$", word):
        return word[:-1] + _SOFT[word[-1]]
    return word


def _is_compound(word: str, accusative: str, has_modifier: bool) -> bool:
    if accusative := accusative or known_nouns().get(word, ""):
        return word[-1] in "ıiuü" and accusative[:-1] == f"{word}n"
    is_derived = re.search("[cçl][ıiuü]$", word) and word not in _possessives()
    return has_modifier and word[-1] in "ıiuü" and len(_vowels(word)) > 1 and not is_derived


@cache
def _possessives() -> dict[str, str]:
    return {form: word for word, form in known_nouns().items() if word[-1] not in VOWELS}


def _without_possessive(word: str) -> str:
    if word in _possessives():
        return _possessives()[word]
    if word == "suyu" or re.search(f"[{VOWELS}]s.$", word):
        return word[:-2]
    hard = {soft: hard for hard, soft in _SOFT.items()}
    return word[:-2] + hard.get(word[-2], word[-2])
