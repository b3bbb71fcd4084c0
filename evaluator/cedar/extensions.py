"""The decimal, ip, datetime and duration extensions: their parsers and their methods."""

import re
from collections.abc import Callable
from typing import Any, NamedTuple, NoReturn

from evaluator.base.text import shorten
from evaluator.cedar.values import (
    LONG_MAX,
    LONG_MIN,
    MILLISECONDS,
    Datetime,
    Decimal,
    Duration,
    EvaluationError,
    IpAddr,
    quote,
)

_DAY = MILLISECONDS["d"]
# Left as text for `re` to compile on first use: most policies need none of them.
_DECIMAL = r"(-?)([0-9]++)\.([0-9]{1,4})"
_DURATION = r"-?(?:(\d++)d)?(?:(\d++)h)?(?:(\d++)m(?!s))?(?:(\d++)s)?(?:(\d++)ms)?"
_DATETIME = (
    r"(\d{4})-(\d\d)-(\d\d)"
    r"(?:T([01]\d|2[0-3]):([0-5]\d):([0-5]\d)(?:\.(\d{3}))?(?:Z|([+-])([01]\d|2[0-3])([0-5]\d)))?"
)


def _invalid(text: str, kind: str, reason: str) -> EvaluationError:
    return EvaluationError(f"{quote(shorten(text, 60))} is not a valid {kind}: {reason}")


def natural(digits: str) -> int:
    """The number, or one that is also past every limit: `int` refuses very long text."""
    return int(digits.lstrip("0")[:24] or "0")


def parse_decimal(text: str) -> Decimal:
    match = re.fullmatch(_DECIMAL, text)
    if not match:
        raise _invalid(text, "decimal", "it needs digits, a point and one to four more digits")
    units = natural(match[2]) * 10_000 + int(match[3].ljust(4, "0"))
    units = -units if match[1] else units
    if not LONG_MIN <= units <= LONG_MAX:
        raise _invalid(text, "decimal", "it is too large")
    return Decimal(units)


def parse_ip(text: str) -> IpAddr:
    from ipaddress import ip_address

    match = re.fullmatch(r"([0-9.]{7,15}|[0-9a-fA-F:]{2,39})(?:/(0|[1-9][0-9]{0,2}))?", text)
    try:
        address = ip_address(match[1] if match else "")
    except ValueError:
        raise _invalid(text, "ip", 'write it like "10.0.0.1", "10.0.0.0/8" or "::1"') from None
    width = address.max_prefixlen
    prefix = int(match[2]) if match and match[2] else width
    if prefix > width:
        raise _invalid(text, "ip", f"the prefix is longer than {width} bits")
    return IpAddr(width, int(address), prefix)


def parse_datetime(text: str) -> Datetime:
    from datetime import date

    match = re.fullmatch(_DATETIME, text, re.ASCII)
    if not match:
        examples = '"2024-10-15", "2024-10-15T11:35:00Z" or "2024-10-15T11:35:00.000+0100"'
        raise _invalid(text, "datetime", f"write it like {examples}")
    year, month, day, hour, minute, second, milli, zone_hour, zone_minute = (
        int(part or 0) for part in match.group(1, 2, 3, 4, 5, 6, 7, 9, 10)
    )
    # Python has no year 0, but the calendar repeats every 400 years, which are 146,097 days.
    cycles, year = divmod(year - 2000, 400)
    try:
        days = (date(2000 + year, month, day) - date(1970, 1, 1)).days + cycles * 146_097
    except ValueError:
        raise _invalid(text, "datetime", "there is no such day") from None
    zone = (zone_hour * 60 + zone_minute) * (-1 if match[8] == "-" else 1)
    return Datetime(days * _DAY + ((hour * 60 + minute - zone) * 60 + second) * 1000 + milli)


def parse_duration(text: str) -> Duration:
    match = re.fullmatch(_DURATION, text, re.ASCII)
    if not match or not any(match.groups()):
        raise _invalid(text, "duration", 'write it like "90m" or "1d2h3m4s5ms"')
    parts = zip(match.groups("0"), MILLISECONDS.values(), strict=True)
    total = sum(natural(count) * size for count, size in parts) * (-1 if text[0] == "-" else 1)
    if not LONG_MIN <= total <= LONG_MAX:
        raise _invalid(text, "duration", "it is too long")
    return Duration(total)


def unknown(name: str) -> NoReturn:
    raise EvaluationError(f"unknown({quote(name)}) has a value only in partial evaluation")


def fits(number: int) -> int:
    """The result of arithmetic, unless it is past 64 bits."""
    if LONG_MIN <= number <= LONG_MAX:
        return number
    raise EvaluationError(f"overflow: {number} does not fit in 64 bits")


def is_in_range(inner: IpAddr, outer: IpAddr) -> bool:
    host_bits = outer.width - outer.prefix
    return (
        inner.width == outer.width
        and inner.prefix >= outer.prefix
        and inner.address >> host_bits == outer.address >> host_bits
    )


def _within(v4: IpAddr, v6: IpAddr) -> Callable[[IpAddr], bool]:
    return lambda ip: is_in_range(ip, v4) or is_in_range(ip, v6)


def _whole(unit: str) -> Callable[[Duration], int]:
    """Counts whole units, cutting toward zero."""
    size = MILLISECONDS[unit]
    return lambda d: d.milliseconds // size if d.milliseconds >= 0 else -(-d.milliseconds // size)


class Signature(NamedTuple):
    parameters: tuple[type, ...]  # a method's target comes first
    result: type | None
    apply: Callable[..., Any]


FUNCTIONS = {
    "decimal": Signature((str,), Decimal, parse_decimal),
    "ip": Signature((str,), IpAddr, parse_ip),
    "datetime": Signature((str,), Datetime, parse_datetime),
    "duration": Signature((str,), Duration, parse_duration),
    "unknown": Signature((str,), None, unknown),
}

METHODS = {
    "lessThan": Signature((Decimal, Decimal), bool, lambda a, b: a.units < b.units),
    "lessThanOrEqual": Signature((Decimal, Decimal), bool, lambda a, b: a.units <= b.units),
    "greaterThan": Signature((Decimal, Decimal), bool, lambda a, b: a.units > b.units),
    "greaterThanOrEqual": Signature((Decimal, Decimal), bool, lambda a, b: a.units >= b.units),
    "isIpv4": Signature((IpAddr,), bool, lambda ip: ip.width == 32),
    "isIpv6": Signature((IpAddr,), bool, lambda ip: ip.width == 128),
    "isLoopback": Signature(
        (IpAddr,), bool, _within(IpAddr(32, 127 << 24, 8), IpAddr(128, 1, 128))
    ),
    "isMulticast": Signature(
        (IpAddr,), bool, _within(IpAddr(32, 224 << 24, 4), IpAddr(128, 0xFF << 120, 8))
    ),
    "isInRange": Signature((IpAddr, IpAddr), bool, is_in_range),
    "offset": Signature(
        (Datetime, Duration), Datetime, lambda a, b: Datetime(fits(a.milliseconds + b.milliseconds))
    ),
    "durationSince": Signature(
        (Datetime, Datetime), Duration, lambda a, b: Duration(fits(a.milliseconds - b.milliseconds))
    ),
    "toDate": Signature(
        (Datetime,), Datetime, lambda t: Datetime(fits(t.milliseconds // _DAY * _DAY))
    ),
    "toTime": Signature((Datetime,), Duration, lambda t: Duration(t.milliseconds % _DAY)),
    "toMilliseconds": Signature((Duration,), int, _whole("ms")),
    "toSeconds": Signature((Duration,), int, _whole("s")),
    "toMinutes": Signature((Duration,), int, _whole("m")),
    "toHours": Signature((Duration,), int, _whole("h")),
    "toDays": Signature((Duration,), int, _whole("d")),
}

SIGNATURES = FUNCTIONS | METHODS
