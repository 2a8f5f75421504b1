import pytest

from msvdtr_tf.language import Entry

# The accusative, dative, locative, ablative, genitive, instrumental, plural and two possessives.
SUFFIXES = ("yi", "ye", "de", "den", "nin", "yle", "ler", "si", "m")


@pytest.mark.parametrize(
    ("word", "forms"),
    [
        ("otomobil", "+i +e +de +den +in +le +ler +i +im"),
        ("araba", "+yı +ya +da +dan +nın +yla +lar +sı +m"),
        ("köprü", "+yü +ye +de +den +nün +yle +ler +sü +m"),
        ("kitap", "kitabı kitaba +ta +tan kitabın +la +lar kitabı kitabım"),
        ("ağaç", "ağacı ağaca +ta +tan ağacın +la +lar ağacı ağacım"),
        ("çocuk", "çocuğu çocuğa +ta +tan çocuğun +la +lar çocuğu çocuğum"),
        ("kanat", "kanadı kanada +ta +tan kanadın +la +lar kanadı kanadım"),
        ("renk", "rengi renge +te +ten rengin +le +ler rengi rengim"),
        ("top", "+u +a +ta +tan +un +la +lar +u +um"),
        ("bisiklet", "+i +e +te +ten +in +le +ler +i +im"),
        ("saat", "+i +e +te +ten +in +le +ler +i +im"),
        ("burun", "burnu burna +da +dan burnun +la +lar burnu burnum"),
        ("su", "+yu +ya +da +dan +yun +yla +lar +yu +yum"),
        ("vakıf (vakfı)", "vakfı vakfa +ta +tan vakfın +la +lar vakfı vakfım"),
        ("Zonguldak", "+'ı +'a +'ta +'tan +'ın +'la +'lar +'ı +'ım"),
    ],
)
def test_a_noun_in_each_case_the_plural_and_the_possessive(word, forms):
    stem = Entry("x", word, "noun").stem()
    expected = forms.replace("+", word.split()[0]).split()
    assert [stem.inflect(suffix) for suffix in SUFFIXES] == expected


@pytest.mark.parametrize(
    ("word", "suffix", "form"),
    [
        ("okul otobüsü", "den", "okul otobüsünden"),
        ("okul otobüsü", "ler", "okul otobüsleri"),
        ("okul otobüsü", "m", "okul otobüsüm"),
        ("ders kitabı", "lerde", "ders kitaplarında"),
        ("yarış arabası", "si", "yarış arabası"),
        ("kırmızı kutu", "ye", "kırmızı kutuya"),
        ("Van Gölü", "de", "Van Gölü'nde"),
    ],
)
def test_a_compound_keeps_its_possessive(word, suffix, form):
    assert Entry("x", word, "noun").stem().inflect(suffix) == form


@pytest.mark.parametrize(
    ("verb", "forms"),
    [
        ("tünemek", "tünüyor tüneyen tünemiş tüner tünenmiş"),
        ("koşmak", "koşuyor koşan koşmuş koşar koşulmuş"),
        ("almak", "alıyor alan almış alır alınmış"),
        ("kaydetmek", "kaydediyor kaydeden kaydetmiş kaydeder kaydedilmiş"),
        ("okumak", "okuyor okuyan okumuş okur okunmuş"),
    ],
)
def test_a_verb_in_its_commonest_forms(verb, forms):
    found = Entry("x", verb, "verb").stem().forms()
    assert [found[suffix] for suffix in ("yor", "yen", "miş", "r", "ilmiş")] == forms.split()


@pytest.mark.parametrize(
    ("word", "kind", "forms"),
    [
        ("wolf", "noun", "wolves"),
        ("cherry", "noun", "cherries"),
        ("hop", "verb", "hops hopping hopped"),
        ("graze", "verb", "grazes grazing grazed"),
        ("gentle", "adjective", "gently gentler gentlest"),
        ("tidy", "adjective", "tidily tidier"),
    ],
)
def test_english_words_are_found_in_their_regular_forms(word, kind, forms):
    assert set(forms.split()) <= dict(Entry(word, "x", kind).english_forms()).keys()
