"""What all networks share: devices, backbones, fast inference and the training loop.

This file loads without torch. The modules beside it need the `deep` extra.
"""

from __future__ import annotations

from importlib.util import find_spec

from spanwatch.errors import SpanwatchError

DEVICES = ("auto", "cpu", "cuda")


def require_deep(what: str, packages: tuple[str, ...] = ("torch", "torchvision", "timm")) -> None:
    if missing := [name for name in packages if not find_spec(name)]:
        raise SpanwatchError(
            f'{what} needs {missing[0]}; in the spanwatch folder, run: pip install ".[deep]"'
        )


def check_device_name(name: str) -> None:
    if name not in DEVICES:
        raise SpanwatchError(f"The device must be one of {', '.join(DEVICES)}, not {name!r}.")


def check_device(name: str) -> None:
    """A wish for CUDA that cannot be met is an error, whether or not a network will run."""
    check_device_name(name)
    if name == "cuda":
        require_deep("CUDA")
        from spanwatch.networks.devices import Device

        Device.named(name)
