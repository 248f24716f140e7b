"""Making a model quick on a CPU."""

from typing import Any

import torch


def has_x86_bf16() -> bool:
    has = torch.cpu.get_capabilities()
    has_onednn: bool = torch.backends.mkldnn.is_available()  # type: ignore[no-untyped-call]
    return has_onednn and any(map(has.get, ("avx512_bf16", "amx_bf16")))


def fastest_type(device: torch.device) -> torch.dtype:
    """bf16 is three times faster than fp32 where the hardware has it, and slower elsewhere."""
    if device.type == "cpu":
        native = has_x86_bf16() or bool(torch.cpu.get_capabilities().get("bf16"))
    else:
        native = device.type != "cuda" or torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.bfloat16 if native else torch.float32


class _PackedLinear(torch.nn.Module):
    def __init__(self, linear: torch.nn.Linear) -> None:
        super().__init__()
        self._weight, self._bias = (
            torch.ops.mkldnn._reorder_linear_weight(linear.weight),
            linear.bias,
        )

    def forward(self, inputs: torch.Tensor) -> Any:
        return torch.ops.mkldnn._linear_pointwise(inputs, self._weight, self._bias, "none", [], "")


def pack_weights(model: torch.nn.Module) -> None:
    """oneDNN otherwise lays each weight out anew for every token, which takes most of the time."""
    with torch.no_grad():
        for parent in list(model.modules()):
            for name, child in parent.named_children():
                if type(child) is torch.nn.Linear:
                    setattr(parent, name, _PackedLinear(child))
