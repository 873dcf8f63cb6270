"""Where a network runs, and in which precision."""

import torch

from grevy.errors import GrevyError


def pick_device(name: str | None = None) -> torch.device:
    """The device of that `name`, such as cpu, cuda or cuda:1. Without one, a GPU if there is one."""
    kind, _, number = (name or ("cuda" if torch.cuda.is_available() else "cpu")).lower().partition(":")
    if kind == "cpu" and not number:
        return torch.device("cpu")
    if kind != "cuda" or (number and not (number.isascii() and number.isdigit())):
        raise GrevyError(f"--device cannot be {name!r}. Give cpu, cuda, or a GPU by its number, as in cuda:1.")
    if int(number or 0) >= (count := torch.cuda.device_count()):
        found = f"{count} GPU{'s' * (count > 1)}, numbered from 0" if count else "no GPU"
        raise GrevyError(f"--device cannot be {name!r}: torch {torch.__version__} sees {found}. Try --device cpu.")
    return torch.device("cuda", int(number or 0))


def fast_dtype(device: torch.device) -> torch.dtype:
    """The type for autocast: a 16-bit one only where the hardware computes in it, as emulation is slower than none."""
    if device.type == "cuda":
        major = torch.cuda.get_device_capability(device)[0]
        return torch.bfloat16 if major >= 8 else torch.float16 if major == 7 else torch.float32
    native = torch.cpu._is_avx512_bf16_supported() or torch.cpu._is_amx_tile_supported()
    return torch.bfloat16 if native else torch.float32
