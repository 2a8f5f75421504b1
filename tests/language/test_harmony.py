import pytest

from msvdtr_tf.language.harmony import add_suffix


@pytest.mark.parametrize(
    ("word", "suffix", "expected"),
    [
        ("kedi", "yi", "kediyi"),
        ("masa", "nin", "masanın"),
        ("göz", "yi", "gözü"),
        ("okul", "lerinden", "okullarından"),
        ("gül", "siyle", "gülüyle"),
        ("top", "deki", "toptaki"),
        ("tuz", "siz", "tuzsuz"),
        ("Tom'", "si", "Tom'u"),
        ("Ankara'", "ye", "Ankara'ya"),
        ("Mary'", "nin", "Mary'nin"),
        ("1994'", "de", "1994'te"),
        ("40'", "yi", "40'ı"),
        ("1996'", "ye", "1996'ya"),
        ("1900'", "yi", "1900'ü"),
        ("2000'", "den", "2000'den"),
        ("ev", "", "ev"),
    ],
)
def test_a_suffix_follows_the_sound_of_its_word(word, suffix, expected):
    assert add_suffix(word, suffix) == expected
