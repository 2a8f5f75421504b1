"""The ids of the special tokens, which are the same in every vocabulary.

They are padding (`PAD`), an unknown piece (`UNK`), and a sentence's start (`BOS`) and end (`EOS`).
"""

PAD = 0
UNK = 1
BOS = 2
EOS = 3

# Their names, in order of id. The same characters in a user's text are treated as ordinary text.
SPECIAL_PIECES = ("<pad>", "<unk>", "<s>", "</s>")
