"""A seeded stand-in for Apiary: it builds a history of any size, then goes on writing."""

from .apiary import Apiary
from .live import LiveWriter
from .schema import VERSIONS
from .shape import NARROW, SHAPES, SMALL, WIDE

__all__ = ["Apiary", "LiveWriter", "NARROW", "SHAPES", "SMALL", "VERSIONS", "WIDE"]
