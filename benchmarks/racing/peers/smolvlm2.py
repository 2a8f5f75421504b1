"""SmolVLM2 in Hugging Face Transformers, with PEFT for LoRA. Both run in float32."""

import json
from itertools import cycle, islice
from pathlib import Path

import av
import numpy as np
import torch
from peft import LoraConfig, get_peft_model
from PIL import Image
from tokenizers import Tokenizer
from torch.nn.functional import cross_entropy
from torch.nn.utils.rnn import pad_sequence
from transformers import SmolVLMForConditionalGeneration

from ..worker import Watch, Work

IGNORED = -100


class Published:
    """The model, and the ids of its chat prompt for one frame."""

    def __init__(self, base: str, prompt: str) -> None:
        self.model = SmolVLMForConditionalGeneration.from_pretrained(base, dtype=torch.float32)
        self.tokenizer = Tokenizer.from_file(f"{base}/tokenizer.json")
        self.end = self.tokenizer.token_to_id("<end_of_utterance>")
        mark, tokens = "<fake_token_around_image>", "<image>" * self.model.model.image_seq_len
        self.prefix = self.tokenizer.encode(
            f"<|im_start|>User:{mark}<global-img>{tokens}{mark}{prompt}<end_of_utterance>\n"
            "Assistant:"
        ).ids

    def answer(self, text: str) -> list[int]:
        return self.tokenizer.encode(f" {text}").ids if text else []


def middle_frame(video: str) -> np.ndarray:
    """Decode as far as the middle frame, and return it as 512 x 512 RGB pixels."""
    with av.open(video) as container:
        frames = container.decode(video=0)
        frame = next(islice(frames, container.streams.video[0].frames // 2, None))
        return np.array(frame.to_image().resize((512, 512), Image.Resampling.LANCZOS))


class Captioning:
    """One frame, without the processor's splitting into tiles, which would cost 17 times more."""

    def __init__(
        self,
        folder: str,
        videos: list[str],
        base: str,
        prompt: str,
        begin_with: str,
        max_length: int,
    ) -> None:
        self.published = published = Published(base, prompt)
        self._beginning, self._max_length = published.answer(begin_with), max_length
        self._ends = [published.end, *map(published.tokenizer.token_to_id, ".!?")]
        self._first, self._videos, self._captions = videos[0], cycle(videos), []

    def captions(self) -> list[str]:
        return self._captions

    def run(self, watch: Watch) -> Work:
        watch.warm_up(lambda: self.caption(middle_frame(self._first)))
        self._captions.append(self.caption(middle_frame(next(self._videos))))
        return Work(1)

    @torch.inference_mode()
    def caption(self, picture: np.ndarray) -> str:
        """Return the greedy caption of a picture, up to the end of its first sentence."""
        published = self.published
        ids = torch.tensor([published.prefix + self._beginning])
        written = published.model.generate(
            input_ids=ids,
            attention_mask=torch.ones_like(ids),
            pixel_values=(torch.from_numpy(picture) / 127.5 - 1).permute(2, 0, 1)[None, None],
            do_sample=False,
            use_cache=True,
            max_new_tokens=self._max_length - len(self._beginning),
            eos_token_id=self._ends,
            pad_token_id=published.end,
        )
        return published.tokenizer.decode(written[0, len(published.prefix) :].tolist()).strip()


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
