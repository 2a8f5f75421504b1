"""The settings of a run, with their types and defaults. docs/settings.md explains each one.

The defaults of a model's own settings are in its architecture's `Settings` class.
"""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self, TypeVar, get_args

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveInt,
    ValidationError,
    model_validator,
)

from msvdtr_tf.catalog import DEFAULT_CHECKER
from msvdtr_tf.errors import UserError, suggest

Task = Literal["caption", "translate", "mmt"]
TASKS: tuple[Task, ...] = get_args(Task)
Fraction = Annotated[float, Field(ge=0, lt=1)]
MAX_PIXELS = 120_000_000  # 8K video has 35 million, and a phone's 108-megapixel photograph fits


class Section(BaseModel):
    """A group of settings. It is immutable, and refuses unknown keys."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class TextSettings(Section):
    """How the text of one side, source or target, is turned into token ids.

    Attributes:
        language: The language code. It also selects the corpus's column.
        also: Further languages for a captioner to learn.
        normalize: `caption` (lower case, no punctuation), `cased` or `none`.
        segmentation: `word`, `bpe`, `spm-unigram` or `spm-bpe`.
        vocabulary_size: The exact number of subwords, or the maximum number of words.
        max_subwords: The maximum number of subwords, if `vocabulary_size` is not set.
        min_count: With `word`, words that occur fewer times than this are unknown.
        tokenizer: The path of an existing tokenizer to use instead of learning one.
        sampling: The strength of SentencePiece's subword sampling in training. 0 turns it off.
        max_length: The number of tokens at which a sentence is truncated.
    """

    language: str | None = None
    also: Annotated[tuple[str, ...] | None, AfterValidator(lambda names: names or None)] = None
    normalize: Literal["caption", "cased", "none"] = "caption"
    segmentation: Literal["word", "bpe", "spm-unigram", "spm-bpe", "byte-bpe"] = "word"
    vocabulary_size: PositiveInt | None = None
    max_subwords: PositiveInt = 8000
    min_count: PositiveInt = 1
    tokenizer: str | None = None
    sampling: NonNegativeFloat = 0.0
    max_length: PositiveInt = 128

    @property
    def languages(self) -> tuple[str, ...]:
        """The main language, followed by those of `also`."""
        return (self.language or "", *(self.also or ()))


class VideoSettings(Section):
    """How video files are turned into features.

    Attributes:
        backbone: The name of the pretrained image model that computes a frame's features.
        frames: The number of frames to take from each video. The default depends on the backbone.
        weights: A local file of the backbone's weights, instead of downloading them.
        max_pixels: A clip whose frames have more pixels than this is refused.
    """

    backbone: str | None = None
    frames: PositiveInt | None = None
    weights: str | None = None
    max_pixels: PositiveInt = MAX_PIXELS


class ModelSettings(Section):
    """An architecture's name and its own settings, which are checked when the model is built."""

    model_config = ConfigDict(extra="allow")

    architecture: str

    @property
    def arguments(self) -> dict[str, Any]:
        return dict(self.model_extra or {})


class TrainingSettings(Section):
    """Batching, optimisation, validation and early stopping."""

    seed: Annotated[int, Field(ge=0, lt=2**31)] = 1
    epochs: NonNegativeInt = 50
    min_steps: NonNegativeInt = 0
    batch_size: PositiveInt = 64
    batch_unit: Literal["sentences", "tokens"] = "sentences"
    captions_per_clip: PositiveInt = 1
    captions_per_epoch: PositiveInt | None = None
    accumulation: PositiveInt = 1
    max_rows: PositiveInt = 50_000
    learning_rate: Annotated[float, Field(gt=0)] = 4e-4
    schedule: Literal["constant", "plateau", "inverse-sqrt", "cosine"] = "constant"
    warmup_steps: NonNegativeInt = 0
    plateau_patience: PositiveInt = 2
    plateau_factor: Fraction = 0.5
    optimizer: Literal["adam", "muon"] = "adam"
    adam_beta_2: Fraction = 0.999
    clip_norm: NonNegativeFloat = 0.0
    l2: NonNegativeFloat = 0.0
    weight_decay: NonNegativeFloat = 0.0
    label_smoothing: Fraction = 0.0
    average_decay: Fraction = 0.0
    stop_on: Literal["loss", "bleu", "cider", "chrf"] = "loss"
    patience: PositiveInt = 5
    validation_beam: PositiveInt = 1
    checkpoint_minutes: Annotated[float, Field(gt=0)] = 10.0
    xla: bool | None = None
    packing: bool | None = None  # a run that was stored without it does not pack
    precision: Literal["float32", "mixed_bfloat16", "mixed_float16"] = "float32"


class SelfCriticalSettings(Section):
    """A captioner's optional second stage, which trains it to raise the CIDEr of its samples."""

    epochs: NonNegativeInt = 0
    learning_rate: Annotated[float, Field(gt=0)] = 5e-5
    schedule: Literal["constant", "plateau", "cosine"] = "constant"
    clips: PositiveInt = 16
    samples: Annotated[int, Field(ge=2, le=1000)] = 5
    temperature: Annotated[float, Field(ge=1e-3, le=1e3)] = 1.0
    dropout: bool = False
    patience: PositiveInt = 5


class SearchSettings(Section):
    """How sentences are generated: by beam search or sampling, with or without MBR reranking."""

    method: Literal["beam", "sample"] = "beam"
    beam: PositiveInt = 4
    length_penalty: Literal["length", "gnmt"] = "length"
    alpha: NonNegativeFloat = 1.0
    allow_unknown: bool = False
    no_repeat_ngram: NonNegativeInt = 0
    begin_with: str = ""
    one_sentence: bool = False
    protect: bool = False
    propose: bool = False
    temperature: Annotated[float, Field(ge=1e-3, le=1e3)] = 1.0
    top_k: NonNegativeInt = 0
    top_p: Annotated[float, Field(gt=0, le=1)] = 1.0
    seed: Annotated[int, Field(ge=0, lt=2**31)] = 1
    consensus: Literal["none", "cider", "chrf"] = "none"
    samples: PositiveInt = 32
    batch_size: PositiveInt = 32
    max_beam: PositiveInt = 1000
    max_rows: PositiveInt = 50_000

    @property
    def width(self) -> int:
        """The number of candidates for each input: the beam width, or the number of samples."""
        return self.samples if self.method == "sample" else self.beam

    @model_validator(mode="after")
    def _within_limits(self) -> Self:
        name = "samples" if self.method == "sample" else "beam"
        if self.width > self.max_beam:
            raise ValueError(
                f"search.{name} is {self.width:,}, and the limit is {self.max_beam:,}. Lower it, "
                "or raise search.max_beam"
            )
        if (rows := self.width * self.batch_size) > self.max_rows:
            raise ValueError(
                f"search.{name} times search.batch_size is {rows:,} sentences at once, and the "
                f"limit is {self.max_rows:,}. Lower one of them, or raise search.max_rows"
            )
        return self


class CheckSettings(Section):
    """How captions of videos and images are checked against their pictures.

    Attributes:
        enabled: Whether a second model gives each caption a confidence.
        model: That model: `siglip2`, or a folder of its published files.
        frames: How many frames of each clip are looked at.
        threshold: A caption whose confidence is below this is doubtful.
        skip_blank: Whether a picture of nothing gets no caption. This needs no second model.
        precision: The numbers in which that model, and the backbone for the frame that it chooses,
            compute. `auto` is `bfloat16` on a CPU with instructions for it, else `float32`.
    """

    enabled: bool = False
    model: str = DEFAULT_CHECKER
    frames: Annotated[int, Field(ge=1, le=32)] = 3
    threshold: Annotated[float, Field(ge=0, le=1)] = 0.65
    skip_blank: bool = True
    precision: Literal["auto", "float32", "bfloat16"] = "auto"


class DegradationSettings(Section):
    """Which parts of each source sentence to hide, to test whether a model uses the video."""

    keep_first: PositiveInt | None = None
    mask_words: tuple[str, ...] = ()


class Config(Section):
    """All the settings of a run."""

    task: Task
    model: ModelSettings
    source: TextSettings = TextSettings()
    target: TextSettings = TextSettings()
    video: VideoSettings = VideoSettings()
    training: TrainingSettings = TrainingSettings()
    self_critical: SelfCriticalSettings = SelfCriticalSettings()
    search: SearchSettings = SearchSettings()
    check: CheckSettings = CheckSettings()
    degradation: DegradationSettings = DegradationSettings()

    @property
    def reads_text(self) -> bool:
        return self.task != "caption"

    @property
    def reads_video(self) -> bool:
        return self.task != "translate"

    @model_validator(mode="after")
    def _has_a_stage(self) -> Self:
        if self.self_critical.epochs and self.reads_text:
            raise ValueError(
                "self_critical.epochs is for captioners only, because that stage optimises CIDEr"
            )
        if self.check.enabled and self.reads_text:
            raise ValueError("check.enabled is for captioners only")
        if not self.training.epochs and not self.self_critical.epochs:
            raise ValueError("training.epochs cannot be 0 while self_critical.epochs is 0 too")
        return self

    @model_validator(mode="after")
    def _only_captions_have_further_languages(self) -> Self:
        if self.source.also or (self.target.also and self.reads_text):
            raise ValueError("further languages (target.also) are for the target of a captioner")
        return self


SomeSection = TypeVar("SomeSection", bound=Section)


def validate(
    section: type[SomeSection], values: Mapping[str, Any], prefix: str = ""
) -> SomeSection:
    """Return `values` as a `section`, or raise a `UserError` that explains each invalid one."""
    try:
        return section.model_validate(values)
    except ValidationError as error:
        problems = [_explain(section, problem, prefix) for problem in error.errors()]
        raise UserError("\n".join(problems)) from None


def _explain(section: type[Section], problem: Mapping[str, Any], prefix: str) -> str:
    key = ".".join(map(str, problem["loc"]))
    if problem["type"] == "extra_forbidden":
        known = [prefix + name for name in _keys(section)]
        elsewhere = [name for name in known if name.endswith(f".{problem['loc'][-1]}")]
        hint = suggest(prefix + key, known)
        if elsewhere:
            hint = f"Did you mean {' or '.join(elsewhere)}?"
        return f"There is no setting called {prefix}{key}. {hint}"
    if problem["type"] == "missing":
        return f"The setting {prefix}{key} is missing."
    cause = problem["msg"].removeprefix("Value error, ")
    if not key or (problem["type"] == "value_error" and isinstance(problem["input"], Mapping)):
        subject = f"{(prefix + key).rstrip('.')} settings".lstrip()
        return f"The {subject} do not fit together: {cause}."
    return f"The setting {prefix}{key} cannot be {problem['input']!r}: {cause}."


def _keys(section: type[Section]) -> list[str]:
    keys = []
    for name, field in section.model_fields.items():
        inner = field.annotation
        if isinstance(inner, type) and issubclass(inner, Section):
            keys += [f"{name}.{key}" for key in _keys(inner)]
        keys.append(name)
    return keys
