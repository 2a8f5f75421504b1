"""SmolVLM2 in Hugging Face Transformers, with PEFT for LoRA."""

import json
from itertools import cycle, islice
from pathlib import Path

import av
import numpy as np
import torch
from peft import LoraConfig, get_peft_model
from PIL import Image
from sentencepiece import SentencePieceProcessor
from tokenizers import Tokenizer
from torch.nn.functional import cross_entropy, interpolate, normalize
from torch.nn.utils.rnn import pad_sequence
from transformers import AutoModel, SmolVLMForConditionalGeneration

from ..worker import Watch, Work

IGNORED = -100


class Published:
    """The model, and the ids of its chat prompt for one frame."""

    def __init__(self, base: str, prompt: str) -> None:
        self.model = SmolVLMForConditionalGeneration.from_pretrained(base, dtype=torch.float32)
        self.tokenizer = Tokenizer.from_file(f"{base}/tokenizer.json")
        self.end = self.tokenizer.token_to_id("<end_of_utterance>")
        self.sentence_ends = [self.end, *map(self.tokenizer.token_to_id, ".!?")]
        mark, tokens = "<fake_token_around_image>", "<image>" * self.model.model.image_seq_len
        self.prefix = self.tokenizer.encode(
            f"<|im_start|>User:{mark}<global-img>{tokens}{mark}{prompt}<end_of_utterance>\n"
            "Assistant:"
        ).ids

    def answer(self, text: str) -> list[int]:
        return self.tokenizer.encode(f" {text}").ids if text else []

    @torch.inference_mode()
    def caption(self, picture: np.ndarray, begin_with: str, max_length: int) -> str:
        """Return the greedy caption of a picture, up to the end of its first sentence."""
        beginning = self.answer(begin_with)
        ids = torch.tensor([self.prefix + beginning])
        written = self.model.generate(
            input_ids=ids,
            attention_mask=torch.ones_like(ids),
            pixel_values=(torch.from_numpy(picture) / 127.5 - 1).permute(2, 0, 1)[None, None],
            do_sample=False,
            use_cache=True,
            max_new_tokens=max_length - len(beginning),
            eos_token_id=self.sentence_ends,
            pad_token_id=self.end,
        )
        return self.tokenizer.decode(written[0, len(self.prefix) :].tolist()).strip()


def spread_frames(video: str, count: int) -> torch.Tensor:
    """Return the middle frames of `count` equal parts, as `[count, 3, 512, 512]` from -1 to 1."""
    with av.open(video) as container:
        total = container.streams.video[0].frames
        wanted = [(2 * part + 1) * total // (2 * count) for part in range(count)]
        frames = islice(enumerate(container.decode(video=0)), wanted[-1] + 1)
        images = [frame.to_image() for number, frame in frames if number in wanted]
    pixels = np.stack([image.resize((512, 512), Image.Resampling.LANCZOS) for image in images])
    return (torch.from_numpy(pixels) / 127.5 - 1).permute(0, 3, 1, 2)


class Captioning:
    """SigLIP 2 chooses a frame, SmolVLM2 answers several questions, and SigLIP 2 chooses again.

    The frame is read once for all the questions, and without the processor's splitting into tiles,
    which would cost 17 times more. The three towers compute in `precision`.
    """

    def __init__(
        self,
        folder: str,
        videos: list[str],
        base: str,
        scorer: str,
        questions: list[tuple[str, str]],
        frames: int,
        beam: int,
        max_length: int,
        precision: str,
    ) -> None:
        self.published = published = Published(base, "")
        self._scorer = AutoModel.from_pretrained(scorer, dtype=getattr(torch, precision))
        published.model.model.vision_model.to(self._scorer.dtype)
        self._pieces = SentencePieceProcessor(f"{scorer}/tokenizer.model")
        self._shared = published.prefix[: published.prefix.index(published.end)]
        closings = [
            published.tokenizer.encode(f"{prompt}<end_of_utterance>\nAssistant:").ids
            + published.answer(beginning)
            for prompt, beginning in questions
        ]
        self._closings = pad_sequence(list(map(torch.tensor, closings)), True, -1, "left")
        self._beginnings = [beginning for _, beginning in questions for _ in range(beam)]
        self._frames, self._beam, self._max_length = frames, beam, max_length
        self._first, self._videos, self._candidates = videos[0], cycle(videos), []

    def captions(self) -> list[list[str]]:
        """Each video's candidates, best first."""
        return self._candidates

    def run(self, watch: Watch) -> Work:
        watch.warm_up(lambda: self._caption(self._first))
        self._candidates.append(self._caption(next(self._videos)))
        return Work(1)

    @torch.inference_mode()
    def _caption(self, video: str) -> list[str]:
        frames, config = spread_frames(video, self._frames), self._scorer.config
        small = interpolate(
            frames, config.vision_config.image_size, mode="bilinear", antialias=True
        )
        vectors = normalize(self._scorer.vision_model(small.to(self._scorer.dtype))[1].float())
        picture = vectors.mean(0)
        texts = list(dict.fromkeys(self._answer(frames[(vectors @ picture).argmax()])))
        length = config.text_config.max_position_embeddings
        rows = [[*self._pieces.encode(text.lower()), 1, *[0] * length][:length] for text in texts]
        cosines = normalize(self._scorer.text_model(torch.tensor(rows))[1].float()) @ picture
        return [texts[place] for place in cosines.argsort(descending=True)]

    def _answer(self, frame: torch.Tensor) -> list[str]:
        published, shared = self.published, torch.tensor([self._shared])
        parts = published.model.model
        patches = parts.vision_model(frame[None].to(self._scorer.dtype))[0].float()
        embedded = parts.get_input_embeddings()(shared)
        embedded[shared == published.model.config.image_token_id] = parts.connector(patches)[0]
        read = parts.text_model(inputs_embeds=embedded, use_cache=True)
        read.past_key_values.batch_repeat_interleave(len(self._beginnings))
        ids = torch.cat([shared.expand(len(self._closings), -1), self._closings], 1)
        written = published.model.generate(
            input_ids=ids.clamp(min=0),
            attention_mask=(ids >= 0).long(),
            past_key_values=read.past_key_values,
            do_sample=False,
            use_cache=True,
            num_beams=self._beam,
            num_return_sequences=self._beam,
            length_penalty=0.0,
            early_stopping=True,
            max_new_tokens=self._max_length,
            eos_token_id=published.sentence_ends,
            pad_token_id=published.end,
        )
        answers = published.tokenizer.decode_batch(written[:, ids.shape[1] :].tolist())
        return [
            (start + rest).strip() for start, rest in zip(self._beginnings, answers, strict=True)
        ]


class Training:
    """LoRA steps on cached features, with logits only where there is a label.

    Each caption has a row with its own copy of the prefix, as is usual. With `shared`, a clip's
    captions follow one prefix in one row, under an attention mask that keeps them apart.
    """

    def __init__(self, folder: str, shared: bool) -> None:
        job = json.loads(Path(folder, "job.json").read_text())
        settings, self._shared = job["config"]["model"], shared
        self.published = Published(job["base"], settings["prompt"])
        self._max_length = job["config"]["target"]["max_length"]
        self._features = dict(np.load(Path(folder, "features.npz")))
        self._output = self.published.model.lm_head.requires_grad_(False)
        rank = settings["lora_rank"]
        lora = LoraConfig(
            r=rank, lora_alpha=rank * settings["lora_scale"], target_modules=r".*_proj"
        )
        self._decoder = get_peft_model(self.published.model.model.text_model, lora)
        for name, value in np.load(Path(folder, "lora.npz")).items():
            path = f"base_model.model.{name[:-2]}.lora_{name[-1].upper()}.default.weight"
            self._decoder.get_parameter(path).data.copy_(torch.from_numpy(value.T))
        self._trained = [weight for weight in self._decoder.parameters() if weight.requires_grad]
        self._optimizer = torch.optim.AdamW(self._trained, job["rate"], fused=True)
        self._batches, self._losses = iter(job["batches"]), []

    def first_loss(self) -> float:
        """The loss per token of the first round's batch."""
        return self._losses[0]

    def run(self, watch: Watch) -> Work:
        batch = next(self._batches)
        clip = next(iter(batch))
        watch.warm_up(lambda: self._loss({clip: batch[clip][:1]}).backward())
        self._optimizer.zero_grad()
        loss = self._loss(batch)
        loss.backward()
        torch.nn.utils.clip_grad_norm_(self._trained, 1.0)
        self._optimizer.step()
        self._losses.append(loss.item())
        return Work(sum(map(len, batch.values())))

    def _loss(self, batch: dict[str, list[str]]) -> torch.Tensor:
        rows = [
            self._row(clip, group)
            for clip, captions in batch.items()
            for group in ([captions] if self._shared else [[caption] for caption in captions])
        ]
        embedded, positions, owners, labels = zip(*rows, strict=True)
        inputs = {"inputs_embeds": pad_sequence(embedded, batch_first=True), "use_cache": False}
        if self._shared:
            owner = pad_sequence(owners, batch_first=True, padding_value=-1)
            same = (owner[:, None] == 0) | (owner[:, None] == owner[:, :, None])
            inputs["attention_mask"] = same.tril()[:, None]
            inputs["position_ids"] = pad_sequence(positions, batch_first=True)
        states = self._decoder(**inputs).last_hidden_state
        wanted = pad_sequence(labels, batch_first=True, padding_value=IGNORED)
        return cross_entropy(self._output(states[wanted != IGNORED]), wanted[wanted != IGNORED])

    def _row(self, clip: str, captions: list[str]) -> tuple[torch.Tensor, ...]:
        """Return embeddings, positions, each token's caption (0 for the prefix) and labels."""
        published = self.published
        *ids, last = published.prefix
        start = len(ids)
        positions, owners, labels = list(range(start)), [0] * start, [IGNORED] * start
        for number, caption in enumerate(captions, 1):
            answer = published.answer(caption)[: self._max_length]
            ids += [last, *answer]
            positions += range(start, start + len(answer) + 1)
            owners += [number] * (len(answer) + 1)
            labels += [*answer, published.end]
        tokens = torch.tensor(ids)
        embedded = self._decoder.get_input_embeddings()(tokens)
        frame = torch.from_numpy(self._features[clip]).view(-1, embedded.shape[1])
        embedded[tokens == published.model.config.image_token_id] = frame
        return embedded, *map(torch.tensor, (positions, owners, labels))
