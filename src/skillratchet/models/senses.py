"""The local models that see, hear, read a screen and embed. Each takes one call at a time."""

import os
import re
import threading
import zlib
from collections.abc import Sequence
from itertools import groupby
from typing import Any, BinaryIO

import numpy as np
import torch
import transformers
from numpy.typing import NDArray
from PIL import Image

from skillratchet.models.cpu import has_x86_bf16, pack_weights
from skillratchet.models.pretrained import load, load_weights

Samples = NDArray[np.float32]
_TIMED = re.compile(r"<\|(\d+\.\d+)\|>([^<]+)(?=<\|(\d+\.\d+)\|>|<|$)")
_BABBLE, _MOST_REPEATS = 2.4, 3  # speech compresses by less than the first
_TEXTS_AT_ONCE, _SURE_TEXT = 32, 0.7


class Eyes:
    def __init__(self, name: str, device: str | None) -> None:
        self._processor, self._lock = load(transformers.AutoProcessor, name), threading.Lock()
        self._model = load_weights(transformers.AutoModelForImageTextToText, name, device)
        if self._model.device.type == "cpu" and has_x86_bf16() and self._is_smol:
            pack_weights(self._model)

    @property
    def _is_smol(self) -> bool:
        return self._model.config.model_type in ("idefics3", "smolvlm")

    def answer(self, question: str, paths: Sequence[str], limit: int) -> tuple[str, int, int]:
        """With the tokens read and written."""
        content = [*({"type": "image"} for _ in paths), {"type": "text", "text": question}]
        turns, model = [{"role": "user", "content": content}], self._model
        with self._lock, torch.inference_mode():
            given = self._processor(
                text=self._processor.apply_chat_template(turns, add_generation_prompt=True),
                images=[Image.open(path).convert("RGB") for path in paths] or None,
                return_tensors="pt",
                **{"do_image_splitting": False} if self._is_smol else {},  # or 13 tiles a frame
            ).to(model.device, model.dtype)
            read = given["input_ids"].shape[1]
            written = model.generate(**given, max_new_tokens=limit, do_sample=False)[0, read:]
            text = self._processor.decode(written, skip_special_tokens=True)
        return text.strip(), read, len(written)


class Ears:
    def __init__(self, name: str) -> None:
        self._processor, self._lock = load(transformers.AutoProcessor, name), threading.Lock()
        self._model = load_weights(transformers.WhisperForConditionalGeneration, name, None)

    def transcribe(self, samples: Samples, rate: int) -> list[tuple[float, float, str]]:
        """Of up to 30 seconds: each phrase with its start and its end."""
        model, seconds = self._model, len(samples) / rate
        given = self._processor(samples, sampling_rate=rate, return_tensors="pt")
        with self._lock:
            tokens = model.generate(
                **given.to(model.device, model.dtype),
                return_timestamps=True,
                force_unique_generate_call=True,
                max_new_tokens=int(24 + 8 * seconds),
            )[0]
        timed = _TIMED.findall(
            self._processor.tokenizer.decode(tokens, decode_with_timestamps=True)
        )
        timed = _without_babble(timed)
        return [
            (min(float(start), seconds), min(float(end or seconds), seconds), text.strip())
            for start, text, end in timed
            if re.search(r"\w", text)
        ]


def _without_babble(timed: list[tuple[str, str, str]]) -> list[tuple[str, str, str]]:
    """Over music Whisper says one thing again and again, in one phrase or in many."""
    runs = (list(run) for _, run in groupby(timed, key=lambda phrase: phrase[1]))
    kept = (phrase for run in runs if len(run) <= _MOST_REPEATS for phrase in run)
    return [p for p in kept if len(said := p[1].encode()) < _BABBLE * len(zlib.compress(said))]


class ScreenReader:
    def __init__(self) -> None:
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
        from rapidocr import RapidOCR

        sizes = {"Det.limit_type": "max", "Det.limit_side_len": 640}
        threads = {"EngineConfig.onnxruntime.intra_op_num_threads": torch.get_num_threads()}
        quiet = {"Global.log_level": "critical", "Global.use_cls": False}
        self._lock = threading.Lock()
        self._read: Any = RapidOCR(params=sizes | threads | quiet)

    def read(self, file: str | BinaryIO) -> str:
        """A lone letter is more often a shape than a text."""
        with self._lock:
            found = self._read(Image.open(file))
        lines = zip(found.txts or (), found.scores or (), strict=True)
        sure = [text.strip() for text, score in lines if score >= _SURE_TEXT]
        return " / ".join(text for text in sure if len(text) > 1 or text.isdecimal())


class Embedder:
    def __init__(self, name: str) -> None:
        self._tokenizer, self._lock = load(transformers.AutoTokenizer, name), threading.Lock()
        self._model = load_weights(transformers.AutoModel, name, "cpu", exact=True)

    def embed(self, texts: Sequence[str]) -> Samples:
        """A row of length 1 for each text."""
        rows = [torch.zeros(0, self._model.config.hidden_size)]
        with self._lock, torch.inference_mode():
            for start in range(0, len(texts), _TEXTS_AT_ONCE):
                batch = list(texts[start : start + _TEXTS_AT_ONCE])
                given = self._tokenizer(batch, padding=True, truncation=True, return_tensors="pt")
                states = self._model(**given).last_hidden_state
                rows.append((states * given["attention_mask"][..., None]).sum(dim=1))
        return np.asarray(torch.nn.functional.normalize(torch.cat(rows)).numpy())
