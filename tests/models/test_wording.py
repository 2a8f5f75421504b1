import pytest
import tensorflow as tf

from msvdtr_tf.models.smolvlm2.proposals import are_unsupported
from msvdtr_tf.models.smolvlm2.wording import as_captions, name_people, quoted_words

WHOLE = {
    "The image shows a ferry at a pier.": "A ferry at a pier.",
    "In this image I can see two goats.": "Two goats.",
    "A photo of an old tram": "An old tram.",
    "A black and white photograph of a mosque.": "A mosque.",
    "A wide shot of a harbour at dusk.": "A harbour at dusk.",
    "A heron is seen standing in a river.": "A heron is standing in a river.",
    "A photo of a kettle is shown.": "A kettle.",
    "A man is taking a photo of a tower.": "A man is taking a photo of a tower.",
    "A video game is being played.": "A video game is being played.",
    "A man's dog is looking up.": "A man's dog is looking up.",
    "A horse is grazing with hills in the background.": "A horse is grazing.",
    "A shop with a sign that reads 'FIRIN'.": "A shop.",
    'A book titled "Dune" on a desk.': "A book.",
    "A girl in a long yellow coat is walking along a narrow road with a dog.": (
        "A girl in a long yellow coat is walking."
    ),
    "Two old men are playing cards at a long wooden table covered with a cloth.": (
        "Two old men are playing cards at a long wooden table."
    ),
    "The scene is set in a desert.": "A desert.",
    'The word "EXIT" is written on a door.': "",
    "": "",
}
STOPPED = {
    "A crane lifts a crate onto a ship in front of a": "A crane lifts a crate onto a ship.",
    "A market stall filled with bright": "A market stall.",
    "A cook is stirring soup and": "A cook is stirring soup.",
}


@pytest.mark.parametrize(("answers", "is_whole"), [(WHOLE, True), (STOPPED, False)])
def test_a_caption_is_short_whole_and_plain(answers, is_whole):
    captions = as_captions(tf.constant(list(answers)), tf.constant(is_whole))
    assert [caption.decode() for caption in captions.numpy()] == list(answers.values())


def test_only_words_with_a_closing_quotation_mark_are_quoted():
    words = quoted_words(tf.constant(['Harbour News." in white', "Harbour Ne"]))
    assert words.numpy().tolist() == [b"Harbour News", b""]


def test_people_are_named_by_whole_words():
    captions = tf.constant(["Two Women talk.", "A mango on a handle."])
    assert name_people(captions).numpy().tolist() == [True, False]


def test_a_subject_that_the_other_answers_lack_is_unsupported():
    clips = {  # the action, the description and the subject
        ("A man is rowing.", "An empty boat.", "A man in a boat."): [True, False, True],
        ("A man is rowing.", "A person in a boat.", "A boat."): [False, False, False],
        ("A red kite is flying.", "A red sky is cloudy.", "Clouds."): [True, False, False],
        ("A goat is grazing.", "Goats on a hill.", "A hill."): [False, False, False],
        ("A stormy sea.", "Waves.", "Rocks."): [False, False, False],
    }
    found = are_unsupported(tf.constant(list(clips))[:, :, None])
    assert found[:, :, 0].numpy().tolist() == list(clips.values())
