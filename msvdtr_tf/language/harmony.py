"""Fits a Turkish suffix to the word before it, by rules that work in Python and in the graph.

A suffix is given as it would be spelled after "kedi": `yi`, `de`, `nin`, `lerden`. After another
word it may lose its first consonant, and its vowels follow that word's last vowel. The word itself
is never changed, which is right for names and foreign words.
"""

from functools import cache

import regex

from msvdtr_tf.language.normalizing import Replacement

# Stands between a word (with its apostrophe, if any) and the suffix that is to be fitted to it.
SUFFIX_MARK = "\ue000"
# These enclose a hint at how a word is pronounced. The hint is removed at the end.
_OPEN, _CLOSE = "\ue001", "\ue002"

_VOWELS = "aâeıiîoöuüûAEIİOÖUÜ"
_JOINT = f"[{_CLOSE}']*"
_MOST_SYLLABLES = 4

# A suffix follows the sound of a word's end: 3 is "üç", 40 is "kırk", and "Mary" ends as "Meri".
_SOUNDS = (
    ("1|8|80|000", "in"),
    ("2|7|20|50|[^aeiou]y", "i"),
    ("3|4", "üç"),
    ("5|70", "iş"),
    ("6", "ı"),
    ("9|10|30", "un"),
    ("40|60", "ık"),
    ("00", "üz"),
    ("0", "ın"),
)
_CONSONANTS: tuple[Replacement, ...] = (
    (f"([^{_VOWELS}{_CLOSE}']{_JOINT}){SUFFIX_MARK}(?:[yn]|s(i[^z]|i$))", rf"\1{SUFFIX_MARK}\2"),
    (f"([cçfhkpqsştx]{_JOINT}){SUFFIX_MARK}d", rf"\1{SUFFIX_MARK}t"),
)
# After one of these vowels, the suffix's next vowel changes from the second item to the third.
_VOWEL_CHANGES = (
    ("aâıouûAIOU", "e", "a"),
    ("aâıAI", "i", "ı"),
    ("ouûOU", "i", "u"),
    ("öüÖÜ", "i", "ü"),
)
_NO_VOWEL = rf"[^{_VOWELS}{SUFFIX_MARK}\s]*"
# Each rule moves the mark past the vowel that it changed. The suffix "ki" never changes.
_NEXT_VOWEL: tuple[Replacement, ...] = tuple(
    (f"([{last}]{_NO_VOWEL}){SUFFIX_MARK}([cçdlmnrsştyz]*){old}", rf"\1\2{new}{SUFFIX_MARK}")
    for last, old, new in _VOWEL_CHANGES
)

HARMONY_RULES: tuple[Replacement, ...] = (
    *((f"({end})('?{SUFFIX_MARK})", rf"\1{_OPEN}{sound}{_CLOSE}\2") for end, sound in _SOUNDS),
    *_CONSONANTS,
    *_NEXT_VOWEL * _MOST_SYLLABLES,
    (f"{_OPEN}[^{_CLOSE}]*{_CLOSE}|{SUFFIX_MARK}", ""),
)


@cache
def add_suffix(word: str, suffix: str) -> str:
    """Return `word` with a suffix, given as it is spelled after "kedi".

    >>> add_suffix("Ankara'", "den"), add_suffix("top", "de"), add_suffix("1994'", "yi")
    ("Ankara'dan", 'topta', "1994'ü")
    """
    text = f"{word}{SUFFIX_MARK}{suffix}"
    for pattern, new in HARMONY_RULES:
        text = regex.sub(pattern, new, text)
    return text
