"""Turns SmolVLM2's answers into short, whole and plain captions, in TensorFlow ops."""

import tensorflow as tf

MOST_WORDS = 12
# The search may not use these: praise says nothing, and a comma starts a second thought.
UNWANTED_WORDS = (
    *("beautiful", "breathtaking", "bustling", "captivating", "charming", "cozy", "gorgeous"),
    *("lush", "majestic", "peaceful", "picturesque", "quaint", "rustic", "scenic"),
    *("serene", "stunning", "towering", "tranquil", "vast", "vibrant"),
    "close",  # as in "a close-up of"
)
UNWANTED_MARKS = (",", ";", ":", " (")

_PERSON = (
    r"(?i).*\b(person|people|m[ae]n|wom[ae]n|boy|girl|child|children|someone|somebody|lady|guy"
    r"|crowd|couple|player|kid|individual|worker|rider|cyclist|hand)s?\b.*"
)
_PICTURE = "(image|photo|photograph|picture|shot|video|view|scene|close-?up)"
_OPENINGS = (
    rf"^in (this|the) {_PICTURE},? (i can see |we can see |there (is|are) )?",
    rf"^(the|this) {_PICTURE} (is set|takes place) (in|on|at) ",
    rf"^(an?|the|this) ([\w-]+ ){{0,3}}{_PICTURE} (shows|showcases|captures|depicts|displays|is) ",
    rf"^(an?|the) (black and white |[\w-]+ )?{_PICTURE} (of|featuring|showing) ",
)
_ENDINGS = (
    r" (is|are) (the main (subject|action)|shown|captured|depicted|visible)\b.*",
    # Words in the picture are often misread, so a scene's caption quotes none.
    r""" (with|and|in front of) (an? |the |some )?(\w+ ){0,2}"""
    r"""((that|which) )?((reads|says|reading|saying) )?['"“].*""",
    r""" (\w+ )?['"“].*""",
    r" (that|which|who|while|where|such as|as|featuring)\b.*",
    r" (with|and|against)( \S+){1,5} (in the (background|foreground|distance)|background)\b.*",
    r" in (the|this) (background|foreground|image|picture)\b.*",
)
# A sentence is still whole when it is cut before one of these.
_JOINTS = (
    "with|and|in|on|at|under|over|near|next|against|along|across|through|from|into|by|beside"
    "|behind|during|down|towards?"
)
_LOOSE_END = (
    rf"( ({_JOINTS}|to|of|an?|the|is|are|front|filled|covered|surrounded|attached|made|placed))+$"
)


def as_captions(answers: tf.Tensor, are_whole: tf.Tensor) -> tf.Tensor:
    """Rewrite answers as captions of at most 12 words.

    Args:
        answers: Strings of any shape.
        are_whole: False for an answer that was stopped at the search's length limit.

    >>> answers = ["The image shows a serene lake with boats in the background.", "a cup on a"]
    >>> as_captions(tf.constant(answers), tf.constant([True, False])).numpy().tolist()
    [b'A serene lake.', b'A cup.']
    """
    replace = tf.strings.regex_replace
    text = replace(tf.strings.strip(answers), r"[\s.!?]+$", "")
    for opening in _OPENINGS:
        text = replace(text, f"(?i){opening}", "")
    text = replace(text, " (is|are) seen ", r" \1 ")
    uncut = text
    for ending in _ENDINGS:
        text = replace(text, ending, "")
    is_long = tf.strings.regex_full_match(text, rf"(\S+ ){{{MOST_WORDS},}}\S+")
    at_joint = replace(text, rf"^(\S+( \S+){{1,{MOST_WORDS - 1}}}) ({_JOINTS})( .*)?$", r"\1")
    text = tf.where(is_long | (~are_whole & tf.equal(text, uncut)), at_joint, text)
    text = replace(text, rf"^(\S+( \S+){{{MOST_WORDS - 1}}}) .*", r"\1")
    text = tf.where(are_whole & tf.equal(text, uncut), text, replace(text, _LOOSE_END, ""))
    is_stump = tf.not_equal(text, uncut) & tf.strings.regex_full_match(text, r"(?i)an?|the")
    text = tf.where(is_stump, "", text)
    capital = tf.strings.upper(replace(text, "^(.).*", r"\1"), "utf-8")
    return capital + replace(text, "^.(.*)", r"\1.")


def quoted_words(answers: tf.Tensor) -> tf.Tensor:
    """Return what stands before the closing quotation mark, or "" if there is no such mark."""
    words = tf.strings.regex_replace(answers, r'[ .]*".*', "")
    return tf.where(tf.strings.regex_full_match(answers, '.*".*'), words, "")


def have_other_subjects(captions: tf.Tensor, texts: tf.Tensor) -> tf.Tensor:
    """Tell which captions `[N, K]` have a word before "is" or "are" that their text `[N]` lacks."""
    replace, lower = tf.strings.regex_replace, tf.strings.lower
    pattern = r"^.*?(\w+?)s? (is|are) .*"  # a plural counts as its singular
    subjects = replace(lower(captions), pattern, r"\1")
    words = tf.strings.split(replace(lower(texts), r"s?\W+", " ")).to_tensor()
    is_named = tf.reduce_any(tf.equal(subjects[:, :, None], words[:, None]), 2)
    return tf.strings.regex_full_match(captions, pattern) & ~is_named


def name_people(captions: tf.Tensor) -> tf.Tensor:
    return tf.strings.regex_full_match(captions, _PERSON)
