"""Tells how a copied name or number is pronounced at its end, which decides its Turkish suffix."""

import tensorflow as tf

from msvdtr_tf.language.inflection import VOICELESS, VOWELS

# The first ending that matches is replaced by its sound: 3 is "üç", and "km" is "kilometre".
_SPOKEN = (
    (r"\$[\d.,]*|USD", "dolar"),
    (r"€[\d.,]*|EUR", "avro"),
    (r"£[\d.,]*|GBP|mph", "in"),
    (r"₺[\d.,]*|TL", "lira"),
    (r"\d ?(?:[kcmn]?m[²³]?|m[lL]|°[CF]?)", "metre"),
    (r"\d ?[km]?g", "gram"),
    (r"\d ?[kMGT]B", "bayt"),
    (r"[1-9]0{0,2}(?:[.,]?000){2}", "milyon"),
    ("1|000", "in"),
    ("8", "sekiz"),
    ("80", "seksen"),
    ("2|7|20|50", "iki"),
    ("3|4", "üç"),
    ("5|70", "beş"),
    ("6", "altı"),
    ("9|10|30", "on"),
    ("40|60", "kırk"),
    ("00", "yüz"),
    ("0", "ın"),
    (r"\b[A-Z]?[A-Z]?[B-DF-HJ-NP-TV-Z]{2}|\b[B-DF-HJ-NP-TV-Z]", "be"),  # spelled letter by letter
    (r"\b(?:Mike|YouTube|Google|Paul|Michael|Apple)", "ım"),
    (r"\b(?:Kate|Alice|Jake|Grace|Blake|Bruce|Pete|Jack|Matt|James)", "ek"),
    (r"\bCharles", "ak"),
    (r"\b(?:Jane|Steve|Dave|Anne|Caroline|Catherine|Cambridge|Sam|Dan)", "em"),
    (r"\b(?:George|Rome|Rose|iPhone)", "om"),
    ("[^aeiouıöü]y|ie|ee", "i"),
)


def name_pattern(text: tf.Tensor) -> tf.Tensor:
    """Return the inflection pattern of each string, such as "name ak" for "Texas"."""
    text = tf.strings.regex_replace(text, r"[^\pL\pN\p{Sc}°]+$|:00$", "")
    spoken = text
    for ending, sound in reversed(_SPOKEN):
        spoken = tf.where(tf.strings.regex_full_match(text, f".*(?:{ending})"), sound, spoken)
    spoken = tf.strings.lower(tf.strings.regex_replace(spoken, "İ", "i"), encoding="utf-8")
    for accented, plain in ("[âáàã]", "a"), ("[éèêëä]", "e"), ("[îí]", "i"), ("[óô]", "o"):
        spoken = tf.strings.regex_replace(spoken, accented, plain)
    vowel = tf.strings.regex_replace("e" + spoken, f".*([{VOWELS}]).*", r"\1")
    voiceless = tf.strings.regex_full_match(spoken, f".*[{VOICELESS}cqx]")
    end = tf.where(tf.strings.regex_full_match(spoken, f".*[{VOWELS}]"), "", "m")
    return "name " + vowel + tf.where(voiceless, "k", end)
