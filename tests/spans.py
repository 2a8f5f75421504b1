"""Seeded sentences full of the spans that a translation must keep."""

import random

SPANS = {
    "number": ["3.5 km", "-5", "12.50", "$1,250", "€30", "7:45", "3-2", "40%", "21 °C", "1998"],
    "address": ["ali@example.com", "https://example.org/a?b=1", "{name}", "%s", "@deniz", "B-52"],
    "quote": ['"The End"', "“Akşam Haberleri”", '"Stop. Go!"', '"Say "no" twice"'],
    "symbol": ["🐶", "♪", "→", "東京"],
}
FRAMES = [
    "The sign on the wall shows {}.",
    "A man is writing {} and {} on a board.",
    "<i>Two women are looking at {}.</i>",
    "She sent {} to <b>her friend</b> yesterday!",
    "A list with {}, {}, {}, {}, {}, {}, {}, {}, {}, {} and {}.",
]


def lines_with_spans(seed, count):
    """Return lines of one to three sentences, each with the spans that it holds."""
    rng, lines = random.Random(seed), []
    for _ in range(count):
        sentences, spans = [], []
        for frame in rng.choices(FRAMES, weights=[4, 4, 4, 4, 1], k=rng.randint(1, 3)):
            chosen = [_span(rng) for _ in range(frame.count("{}"))]
            sentences.append(frame.format(*chosen))
            spans += chosen + [tag for tag in ("<i>", "</i>", "<b>", "</b>") if tag in frame]
        lines.append((" ".join(sentences), spans))
    return lines


def _span(rng):
    if rng.random() < 0.3:
        return f"{rng.uniform(0, 999):.{rng.randint(0, 3)}f}"
    return rng.choice(rng.choice(list(SPANS.values())))


def lost_spans(lines, translations):
    return [
        (span, translation)
        for (_, spans), translation in zip(lines, translations, strict=True)
        for span in set(spans)
        if translation.count(span) < spans.count(span)
    ]
