"""Loading Hugging Face models, quietly and with no code of theirs."""

import os
from typing import Any

import torch
import transformers

from skillratchet.models.cpu import fastest_type


def load(kind: Any, name: str) -> Any:
    """A tokenizer or a processor."""
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    return kind.from_pretrained(name, trust_remote_code=False)


def load_weights(kind: Any, name: str, device: str | None, exact: bool = False) -> Any:
    where = torch.device(device or torch.accelerator.current_accelerator(True) or "cpu")
    dtype = torch.float32 if exact else fastest_type(where)
    return kind.from_pretrained(name, dtype=dtype, trust_remote_code=False).to(where).eval()
