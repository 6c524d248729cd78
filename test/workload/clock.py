"""Apiary's spellings of a time."""

from datetime import datetime, timedelta, timezone

EPOCH = datetime(2025, 1, 6, 9, tzinfo=timezone.utc)
# A laptop that travels: sorting its local times as text gives the wrong order.
ZONES = [timezone(timedelta(minutes=minutes)) for minutes in (-240, 330, -300, 60)]


class Clock:
    """Simulated unless `real`: each reading is up to two seconds after the one before."""

    def __init__(self, random, now=EPOCH):
        self.now = now
        self.zone = ZONES[0]
        self.legacy = False
        self.real = False
        self._random = random

    def advance(self, **amount):
        self.now += timedelta(**amount)

    def travel(self):
        self.zone = ZONES[(ZONES.index(self.zone) + 1) % len(ZONES)]

    def local(self, **ago):
        """2026-11-16 16:01:00.08254-04:00, or Go's String() form while `legacy` is set."""
        clock, offset = self._read(self.zone, ago)
        if not self.legacy:
            return clock + offset
        digits = offset.replace(":", "")
        return f"{clock} {digits} {digits.removesuffix('00')}" + self._random.choice(
            ["", " m=+301.170042"])

    def utc(self, **ago):
        return "".join(self._read(timezone.utc, ago))

    def whole_second(self):
        """As CURRENT_TIMESTAMP spells it."""
        return self.utc()[:19]

    def _read(self, zone, ago):
        bits = self._random.getrandbits(31)
        if self.real:
            self.now = datetime.now(timezone.utc)
        else:
            self.now += timedelta(0, 0, bits >> 10)
        instant = self.now - timedelta(**ago) if ago else self.now
        text = instant.astimezone(zone).isoformat(" ", "microseconds")
        return f"{text[:26]}{bits % 1000:03}".rstrip("0").rstrip("."), text[26:]
