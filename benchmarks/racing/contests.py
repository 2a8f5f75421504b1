"""The benchmarks: which implementations run on which data, and the check that they agree."""

import math
import sys
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from msvdtr_tf.presets import DEFAULT_PRESETS

from .interview import write_interview
from .race import Rounds, Side, race, ratio
from .worker import Worker

TOLERANCE = 1e-4  # relative, between two libraries' losses
# Between a clip's features. The peer picks frames by index and we by time, so a few may differ.
MEDIAN_COSINE, LEAST_COSINE = 0.9999, 0.98
CAPTIONS_PER_CLIP = 8

TATOEBA = {"corpus": "tatoeba", "source": "en", "target": "tr"}
MSVD = {"corpus": "msvd/en", "source": None, "target": "en"}
FLICKR = {"corpus": "flickr/en_de", "source": "en", "target": "de"}

# One preset for each architecture.
XLA_PRESETS = {
    "paper-caption-lstm": MSVD,
    "s2vt": MSVD,
    "paper-caption-transformer": MSVD,
    "paper-nmt-cgru": TATOEBA,
    "nmt-transformer-small": TATOEBA,
    "paper-mmt-attention": FLICKR,
    "paper-mmt-init": FLICKR,
    "mmt-gated": FLICKR,
}


@dataclass(frozen=True)
class Result:
    unit: str
    sides: dict[str, Side]
    ratios: dict[str, tuple[str, str]]  # each names the two sides that it compares
    agreement: dict[str, float] = field(default_factory=dict)
    work: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Track:
    """What a contest runs on. Its sides hand each other files in `folder`, which is empty."""

    data: Path
    folder: Path
    quick: bool
    settings: Mapping[str, Any]
    workers: ExitStack
    release: str | None = None  # the Python of an environment that has an earlier release

    def start(
        self, side: str, arguments: Mapping[str, Any], python: str = sys.executable
    ) -> Worker:
        arguments = {"folder": str(self.folder), **arguments}
        return self.workers.enter_context(Worker(f"racing.{side}", arguments, python))

    def subject(self, preset: str, corpus: Mapping[str, Any], settings: Mapping[str, Any]) -> Any:
        """The fields of `ours.subject.Subject`."""
        return {
            **corpus,
            "corpus": str(self.data / corpus["corpus"]),
            "preset": preset,
            "settings": {**settings, **self.settings},
            "shrunken": self.quick,
        }

    def rounds(self, seconds: float, least: int = 5) -> Rounds:
        return Rounds(1, 1, 0) if self.quick else Rounds(least, 11, seconds)

    def size(self, full: int, shrunken: int = 1) -> int:
        return shrunken if self.quick else full


def matrix_products(track: Track) -> dict[str, float]:
    """Return each library's best rate of operations in a large float32 product."""
    size = {"size": track.size(2048, 256)}
    workers = {name: track.start(f"{name}.products:Products", size) for name in ("ours", "peers")}
    return {name: max(side.speeds) for name, side in race(workers, track.rounds(6)).items()}


def train_cgru(track: Track) -> Result:
    subject = track.subject("paper-nmt-cgru", TATOEBA, {})
    return _training(track, subject, 8, {"train_cgru": ("pytorch", True)})


def train_nmt_transformer(track: Track) -> Result:
    subject = track.subject("paper-nmt-transformer", TATOEBA, {})
    return _training(track, subject, 1, {"train_nmt_transformer": ("pytorch", True)})


def train_default_translator(track: Track) -> Result:
    subject = track.subject(DEFAULT_PRESETS["translate"], TATOEBA, {})
    return _training(track, subject, 4, {"train_default_translator": ("pytorch", True)})


def train_caption(track: Track) -> Result:
    grouping = {"training.captions_per_clip": CAPTIONS_PER_CLIP}
    peers = {
        "train_caption": ("pytorch", False),
        "train_caption_same_grouping": ("pytorch_grouped", True),
    }
    return _training(track, track.subject("paper-caption-transformer", MSVD, grouping), 4, peers)


def _training(
    track: Track, subject: Any, batches: int, peers: Mapping[str, tuple[str, bool]]
) -> Result:
    """`peers` gives for each ratio a name, and whether a clip is encoded once for its group."""
    each = {"batches_a_round": track.size(batches, 2)}
    workers = {"ours": track.start("ours.training:Training", {"subject": subject, **each})}
    work = workers["ours"].ask("hand_over")
    for name, grouped in peers.values():
        workers[name] = track.start("peers.training:Training", {"grouped": grouped, **each})
    losses = _agreeing({name: worker.ask("loss") for name, worker in workers.items()})
    ratios = {key: ("ours", name) for key, (name, _) in peers.items()}
    return Result("target tokens/s", race(workers, track.rounds(60)), ratios, losses, work)


def decode_beam12(track: Track) -> Result:
    subject = track.subject("paper-nmt-transformer", TATOEBA, {"search.beam": 12})
    arguments = {"subject": subject, "batches_a_round": track.size(3)}
    workers = {"ours": track.start("ours.decoding:Decoding", arguments)}
    # A second process with the same seed exports, so the converter's memory is not counted.
    work = track.start("ours.decoding:Decoding", arguments).ask("hand_over")
    for kind in ("float32", "int8"):
        workers[kind] = track.start("peers.decoding:Decoding", {"compute_type": kind})
    sides = race(workers, track.rounds(60))
    scores = {name: worker.ask("score") for name, worker in workers.items()}
    _agreeing({name: scores[name] for name in ("ours", "float32")})
    ratios = {"decode_beam12": ("ours", "float32"), "decode_beam12_int8": ("ours", "int8")}
    return Result("sentences/s", sides, ratios, scores, work)


def extract(track: Track) -> Result:
    videos = sorted(map(str, (track.data / "msvd/original_clips").glob("*.avi")))
    work = {"frames": track.size(30, 8), "clips_a_round": 2}
    arguments = {"videos": videos[: track.size(len(videos))], **work}
    workers = {"ours": track.start("ours.extraction:Extraction", arguments)}
    arguments["weights"] = workers["ours"].ask("weights")
    workers["pytorch"] = track.start("peers.extraction:Extraction", arguments)
    sides = race(workers, track.rounds(40))
    cosines = []
    for path in (track.folder / "pytorch").glob("*.npy"):
        a, b = np.load(path).ravel(), np.load(track.folder / "ours" / path.name).ravel()
        cosines.append(float(a @ b / np.linalg.norm(a) / np.linalg.norm(b)))
    if not (np.median(cosines) >= MEDIAN_COSINE and min(cosines) >= LEAST_COSINE):
        raise RuntimeError(f"The sides' features differ: their cosines are {cosines}.")
    ratios = {"extract": ("ours", "pytorch")}
    agreement = {"median_cosine": float(np.median(cosines)), "least_cosine": min(cosines)}
    return Result("clips/s", sides, ratios, agreement, work)


def caption_video(track: Track) -> Result:
    videos = sorted(map(str, (track.data / "msvd/original_clips").glob("*.avi")))
    arguments = {"base": _base(track), "videos": videos}
    workers = {"ours": track.start("ours.smolvlm2:Captioning", arguments)}
    question = workers["ours"].ask("hand_over")
    workers["transformers"] = track.start("peers.smolvlm2:Captioning", arguments | question)
    ratios = {"caption_video": ("ours", "transformers")}
    if question["precision"] != "float32":  # which is what Transformers uses unless it is told
        plain = arguments | question | {"precision": "float32"}
        workers["transformers_float32"] = track.start("peers.smolvlm2:Captioning", plain)
        ratios["caption_video_float32_peer"] = ("ours", "transformers_float32")
    sides = race(workers, track.rounds(30 * len(workers)))
    ours, theirs = (workers[name].ask("captions") for name in ratios["caption_video"])
    # The peer leaves out our rules of wording, and picks frames by index, so some will differ.
    pairs = zip(ours, theirs, strict=True)
    equal = float(np.mean([caption[2:-1] in " ".join(others) for caption, others in pairs]))
    if equal < 0.5:
        raise RuntimeError(f"The sides' captions differ: {ours} and {theirs}.")
    agreement, work = {"share_among_its_candidates": equal}, {"precision": question["precision"]}
    return Result("videos/s", sides, ratios, agreement, work)


def caption_shots(track: Track) -> Result:
    """Each clip is one shot, so that both releases do the same work whatever their detectors."""
    arguments = {"videos": _shots(track), "videos_a_round": track.size(8), "shots": False}
    sides = _against_release(track, "releases:Shots", arguments)
    return Result("shots/s", sides, {"caption_shots": ("ours", "release")})


def caption_interview(track: Track) -> Result:
    photographs = sorted((track.data / "flickr/images").glob("*.jpg"))[:3]
    write_interview(photographs, track.size(18, 4), video := track.folder / "interview.mp4")
    arguments = {"videos": [str(video)], "videos_a_round": 1, "shots": True}
    sides = _against_release(track, "releases:Shots", arguments)
    return Result("shots/s", sides, {"caption_interview": ("ours", "release")})


def first_caption(track: Track) -> Result:
    sides = _against_release(track, "releases:FirstCaption", {"video": _shots(track)[0]})
    return Result("starts/s", sides, {"first_caption": ("ours", "release")})


def ray_workers(track: Track) -> Result:
    arguments = {"videos": _shots(track)[: track.size(16, 6)], "untimed": 4}
    workers = {
        name: track.start("ours.cluster:Workers", {**arguments, "workers": count})
        for name, count in {"two": 2, "one": 1}.items()
    }
    sides = race(workers, track.rounds(0, least=1))
    return Result("shots/s", sides, {"ray_workers": ("two", "one")})


def _shots(track: Track) -> list[str]:
    return sorted(map(str, (track.data / "footage/val/clips").absolute().iterdir()))


def _against_release(track: Track, side: str, arguments: Mapping[str, Any]) -> dict[str, Side]:
    if track.release is None:
        raise RuntimeError("It needs --release.")
    pythons = {"ours": sys.executable, "release": track.release}
    workers = {name: track.start(side, arguments, python) for name, python in pythons.items()}
    return race(workers, track.rounds(60, least=3))


def train_lora(track: Track) -> Result:
    arguments = {"base": _base(track), "corpus": str(track.data / "msvd/en")}
    arguments["captions_per_clip"] = track.size(16, 2)
    workers = {"ours": track.start("ours.smolvlm2:Training", arguments)}
    work = workers["ours"].ask("hand_over")
    for name, shared in {"peft": False, "peft_shared_prefix": True}.items():
        workers[name] = track.start("peers.smolvlm2:Training", {"shared": shared})
    sides = race(workers, track.rounds(45, least=3))
    losses = _agreeing({name: worker.ask("first_loss") for name, worker in workers.items()})
    ratios = {
        "train_lora": ("ours", "peft"),
        "train_lora_shared_prefix": ("ours", "peft_shared_prefix"),
    }
    return Result("captions/s", sides, ratios, losses, work)


def _base(track: Track) -> Any:
    return track.settings.get("model.base", "smolvlm2-256m")


def xla_over_graph(track: Track) -> Result:
    sides, ratios, epochs = {}, {}, {}
    for preset, corpus in list(XLA_PRESETS.items())[: track.size(len(XLA_PRESETS))]:
        with ExitStack() as stack:
            workers = {}
            for mode in ("xla", "graph"):
                subject = track.subject(preset, corpus, {})
                subject["settings"]["training.xla"] = mode == "xla"
                arguments = {
                    "folder": str(track.folder / preset / mode),
                    "subject": subject,
                    "batches_a_round": track.size(4),
                }
                worker = Worker("racing.ours.training:SameBatches", arguments)
                workers[f"{preset} {mode}"] = stack.enter_context(worker)
            epochs[preset] = workers[f"{preset} xla"].ask("epoch")
            sides |= race(workers, track.rounds(20, least=3))
        ratios[f"xla_over_graph/{preset}"] = (f"{preset} xla", f"{preset} graph")
    worst = min(ratios.values(), key=lambda pair: ratio(sides[pair[0]], sides[pair[1]]))
    return Result("target tokens/s", sides, {"xla_over_graph": worst, **ratios}, work=epochs)


def sample_top_p(track: Track) -> Result:
    """The ratio is one of times: that of nucleus sampling over that of plain sampling."""
    workers = {}
    for name, top_p in {"plain": 1.0, "top_p": 0.9}.items():
        search = {"search.method": "sample", "search.samples": 12, "search.top_p": top_p}
        subject = track.subject(DEFAULT_PRESETS["translate"], TATOEBA, search)
        arguments = {"subject": subject, "batches_a_round": track.size(6)}
        workers[name] = track.start("ours.decoding:Decoding", arguments)
    sides = race(workers, track.rounds(20))
    return Result("sentences/s", sides, {"sample_top_p": ("plain", "top_p")})


def startup(track: Track) -> Result:
    """The ratio is one of times: that of `decode` over that of importing TensorFlow."""
    subject = track.subject("paper-nmt-transformer", TATOEBA, {})
    workers = {
        "decode": track.start("ours.startup:Decode", {"subject": subject}),
        "import": track.start("ours.startup:Import", {}),
    }
    work = workers["decode"].ask("sizes")
    sides = race(workers, track.rounds(60))
    return Result("starts/s", sides, {"startup": ("import", "decode")}, work=work)


def _agreeing(figures: dict[str, float]) -> dict[str, float]:
    if not all(math.isclose(each, figures["ours"], rel_tol=TOLERANCE) for each in figures.values()):
        raise RuntimeError(f"The sides do not compute the same from the same weights: {figures}.")
    return figures


CONTESTS: dict[str, Callable[[Track], Result]] = {
    "train_cgru": train_cgru,
    "train_nmt_transformer": train_nmt_transformer,
    "train_default_translator": train_default_translator,
    "train_caption": train_caption,
    "decode_beam12": decode_beam12,
    "extract": extract,
    "caption_video": caption_video,
    "caption_shots": caption_shots,
    "caption_interview": caption_interview,
    "first_caption": first_caption,
    "ray_workers": ray_workers,
    "train_lora": train_lora,
    "xla_over_graph": xla_over_graph,
    "sample_top_p": sample_top_p,
    "startup": startup,
}
