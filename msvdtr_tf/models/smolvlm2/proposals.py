"""Has SmolVLM2 answer several questions about a clip, so that the best caption can be chosen.

Asked for the action, the model writes the most useful captions of people and animals, but it
invents someone where a picture shows nobody. Asked for a description, it seldom does.
"""

from dataclasses import dataclass, field
from math import inf
from typing import NamedTuple

import tensorflow as tf

from msvdtr_tf.decoding.beam_search import beam_search
from msvdtr_tf.decoding.contract import Tensors
from msvdtr_tf.decoding.processors import forbid
from msvdtr_tf.decoding.proposing import ProposingGenerator
from msvdtr_tf.models.smolvlm2 import wording
from msvdtr_tf.models.smolvlm2.tokenizer import ChatVocabulary
from msvdtr_tf.token_ids import PAD


class Question(NamedTuple):
    """A prompt, the first words of its answer, and what is added to that answer's score."""

    prompt: str
    beginning: str = ""
    bonus: float = 0.0


# These and the numbers below were chosen on validation data, as docs/results.md describes.
ACTION = Question("What is the main action? Answer briefly.", "A", 3.0)
DESCRIPTION = Question("Provide a one-sentence caption for the provided image.", "", 2.0)
SUBJECT = Question("What is shown? Answer briefly.", "A photo of")
OF_SCENES = (ACTION, DESCRIPTION, SUBJECT)
_OF_TEXTS = (
    Question("What is the title?", 'The title is "'),
    Question("What does the text say?", 'The text reads "'),
    Question("What is the largest text in the image?", '"'),
)
LONGEST_ANSWER = 18  # tokens
_UNSUPPORTED = 8.0  # is taken from the score of a caption whose subject the other answers lack
_SURE_READING = -2.0  # the lowest log probability of words that may be quoted


@dataclass(frozen=True)
class QuestioningGenerator(ProposingGenerator):
    """The published SmolVLM2, whose proposals are its answers to several questions."""

    chat: ChatVocabulary = field(kw_only=True, compare=False, repr=False)

    def propose(self, features: tf.Tensor, are_texts: tf.Tensor) -> Tensors:
        answers, log_probs, are_whole = self._answer(features, are_texts)
        captions, words = wording.as_captions(answers, are_whole), wording.quoted_words(answers)
        are_texts, shape = are_texts[:, None, None], [-1, len(OF_SCENES) * self.config.search.beam]
        unsupported = are_unsupported(captions) & ~are_texts
        scores = log_probs + [[question.bonus] for question in OF_SCENES]
        scores -= _UNSUPPORTED * tf.cast(unsupported, tf.float32)
        scores = tf.where(are_texts, tf.where(log_probs > _SURE_READING, 0.0, -inf), scores)
        text = tf.reshape(tf.where(are_texts, words, captions), shape)
        scores = tf.where(tf.equal(text, ""), -inf, tf.reshape(scores, shape))
        scores = _without_repeats(text, scores)
        return {"text": text, "score": scores, "unsupported": tf.reshape(unsupported, shape)}

    def _answer(self, features: tf.Tensor, are_texts: tf.Tensor) -> tuple[tf.Tensor, ...]:
        """Return the answers `[batch, questions, beam]`, their scores, and which are whole."""
        search, count = self.config.search, len(OF_SCENES)
        prompts, beginnings, _ = zip(*OF_SCENES, *_OF_TEXTS, strict=True)
        rows = self.chat.closings(prompts, beginnings)
        padded = [[PAD] * (max(map(len, rows)) - len(row)) + row for row in rows]
        questions = tf.gather([padded[:count], padded[count:]], tf.cast(are_texts, tf.int32))
        decoder, memory = self.model.ask(features, questions)
        limit = min(LONGEST_ANSWER, self.config.target.max_length)
        limits = tf.fill([tf.shape(features)[0] * count], limit)
        unwanted = [*wording.UNWANTED_MARKS, *(f" {word}" for word in wording.UNWANTED_WORDS)]
        pieces = [text.replace(" ", "Ġ") for text in unwanted]  # as the vocabulary spells a space
        banned = forbid(*(self.chat.ids[piece] for piece in pieces if piece in self.chat.ids))
        processors = [banned, *self.with_search({"begin_with": ""})._processors()]
        ids, scores = beam_search(decoder, memory, limits, search, processors=processors)

        shape = [-1, count, search.beam]
        text = self.target_tokenizer.detokenize(tf.reshape(ids, [tf.size(scores), -1]))
        text, lengths = tf.reshape(text, shape), tf.reshape(tf.math.count_nonzero(ids, 2), shape)
        are_whole = (lengths <= limit) | tf.strings.regex_full_match(text, r".*\.")
        starts = [[f"{question.beginning} "] for question in OF_SCENES]
        text = tf.where(are_texts[:, None, None], text, tf.constant(starts) + text)
        return text, tf.reshape(scores, shape), are_whole


def are_unsupported(captions: tf.Tensor) -> tf.Tensor:
    """Find the invented subjects among captions `[clips, questions, beam]`.

    A person must also be in the best description. Any other subject of the action must be named in
    some answer to another question.
    """
    people = wording.name_people(captions)
    described = people[:, OF_SCENES.index(DESCRIPTION), :1, None]
    others = tf.strings.reduce_join(captions[:, 1:], [1, 2], separator=" ")
    strays = wording.have_other_subjects(captions[:, 0], others)
    return tf.where(people, ~described, tf.pad(strays[:, None], [[0, 0], [0, 2], [0, 0]]))


def _without_repeats(text: tf.Tensor, scores: tf.Tensor) -> tf.Tensor:
    """Of equal sentences in a row, leave only the best one its score."""
    ranks = tf.argsort(tf.argsort(scores, direction="DESCENDING", stable=True))
    is_beaten = tf.equal(text[:, :, None], text[:, None]) & (ranks[:, :, None] > ranks[:, None])
    return tf.where(tf.reduce_any(is_beaten, 2), -inf, scores)
