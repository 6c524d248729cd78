"""What the target must hold, worked out from the manual alone. No code is the extension's."""

from .comparison import Oracle

__all__ = ["Oracle"]
