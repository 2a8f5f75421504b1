"""Sorts English words into those that a small model knows, names, and words of its lexicon."""

from collections.abc import Collection, Sequence

import tensorflow as tf

from msvdtr_tf.language.lexicon import NAME, Entry
from msvdtr_tf.text.protection.sentences import is_caseless
from msvdtr_tf.text.protection.terms import Terms
from msvdtr_tf.text.protection.tokens import (
    EDGE,
    TITLE,
    WORD,
    Tokens,
    number_groups,
    shifted,
    starts_of,
    total,
    total_before,
)
from msvdtr_tf.text.segmenter import lookup_table

_ARTICLE = "an?|the|two|some"
_ALSO_A_FIRST_NAME = (
    "Bill|Bob|Jack|Mark|Rose|Pat|Sue|Rob|Nick|Frank|Grace|Lily|Daisy|Robin|Ray|Jay|Dawn|Holly|Ivy|"
    "Ruby|Amber|Victor|Carol|Matt|Chuck|Cliff|Hunter|Mason|Violet|Iris|Joy|Hope|Heather|Olive"
)
_SAME_IN_TURKISH = r"(?i:dr|prof|st)\."
_AFTER_A_SUBJECT = r"\p{Lu}.*|is|was|has|had|and|will|can|said|says|went|['’]s|\pL+ed"


class Words(tf.Module):
    """Finds the names and the rare words of English sentences.

    Args:
        known: The words that the model translates itself, in lower case.
        lexicon: Translations of other words.
    """

    def __init__(self, known: Collection[str], lexicon: Sequence[Entry]) -> None:
        super().__init__()
        names = [entry for entry in lexicon if entry.kind == NAME]
        translated = [entry.source.lower() for entry in names if not entry.target]
        self._known = lookup_table(dict.fromkeys(sorted(known), 1), 0)
        self._translated = lookup_table(dict.fromkeys(translated, 1), 0)
        self._names = Terms([entry for entry in names if entry.target], translated, ("en", "tr"))
        self._common = Terms([e for e in lexicon if e.kind != NAME], known, ("en", "tr"))
        self.patterns = self._names.patterns | self._common.patterns

    def knows(self, tokens: Tokens) -> tf.Tensor:
        bare = tf.strings.regex_replace(tokens.lower, r"\.$", "")
        is_grammar = tokens.match(r"['’].*|&|(\pL\.){2,}")
        return is_grammar | (self._known.lookup(bare) > 0)

    def find_names(self, tokens: Tokens) -> Tokens:
        """Turn each name into one token."""
        is_common = self.knows(tokens) | self._common.has(tokens.lower)
        may_be_name = tokens.match(r"\p{Lu}.*|of|and|the|-") | ~is_common
        # In capitals, only an article tells the country from the pronoun.
        is_pronoun = is_caseless(tokens) & ~shifted(tokens.match("(?i)the"), -1)
        may_be_name &= ~(tokens.match("Us") | (tokens.match("US") & is_pronoun))
        tokens = self._names.find(tokens, may_be_name & tf.equal(tokens.term, ""))

        word, lower = tokens.are(WORD), tokens.lower
        is_common = self.knows(tokens) | self._common.has(lower)
        capital = word & tokens.match(r"\p{Ll}?\p{Lu}.*") & ~tokens.match(f"I|{TITLE}")
        after_title = shifted(tokens.match(f"{TITLE}|Mrs?|Ms|Dr"), -1)
        capital &= after_title | tf.equal(self._translated.lookup(lower), 0)
        is_first = tf.equal(total_before(~tokens.are(EDGE), tokens.sentence), 0)
        is_first |= shifted(tokens.match("[:(]"), -1)
        first_name = tokens.match(_ALSO_A_FIRST_NAME) & shifted(tokens.match(_AFTER_A_SUBJECT), 1)
        # A capital says that a common word is a name only where other words have none.
        telling = ~is_caseless(tokens) & (~is_first | first_name) & ~tokens.match(r"\p{Lu}{3,}")
        candidate = capital & (~is_common | telling | after_title)

        link = tokens.match(r"[-&]") | (tokens.match(r"\.") & shifted(tokens.match(r"\p{Lu}"), -1))
        inside = candidate | (link & shifted(candidate, -1) & shifted(candidate, 1))
        inside &= ~shifted(tokens.match("-"), 1) | ~tokens.match(r"\p{Lu}")  # as in "T-shirt"
        inside |= tokens.match(_SAME_IN_TURKISH) & shifted(candidate, 1)
        continues = inside & shifted(inside, -1) & ~starts_of(tokens.sentence)
        article = tf.strings.regex_full_match(lower, _ARTICLE)
        # One common word with a capital is more often a slip, as in "riding a brown Horse".
        is_slip = is_common & ~after_title & tf.equal(total(inside, number_groups(~continues)), 1)
        is_slip &= shifted(article, -1) | shifted(article, -2) | tokens.match(r".*ing|.|\p{Lu}+")
        return tokens.marked(inside & ~is_slip, NAME).merged(continues)

    def find_rare(self, tokens: Tokens) -> Tokens:
        """Give the words and phrases of the lexicon their translations."""
        return self._common.find(tokens, tokens.are(WORD) | tokens.match("-"))
