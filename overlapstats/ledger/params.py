"""Parameters, notes and plans as canonical JSON. Objects that JSON lacks are kept as their text."""

import hashlib
import io
import json
import pickle
import re
import uuid
from collections.abc import Mapping
from datetime import date, timedelta
from enum import Enum
from numbers import Number
from pathlib import PurePath
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np
import pandas as pd

MAX_PARAMS_BYTES = 1_000_000
_ADDRESS = re.compile(r" at 0x[0-9a-fA-F]+")
# The text of these says all that there is to them.
_PLAIN = (date, timedelta, PurePath, Enum, Number, np.generic, pd.Period, pd.offsets.BaseOffset, bytes, range)


def _names_in(code: CodeType) -> set[str]:
    inner = (_names_in(each) for each in code.co_consts if isinstance(each, CodeType))
    return set(code.co_names).union(*inner)


class _Contents(pickle.Pickler):
    """Writes a function as its code and the values that it reads. The bytes are only hashed, never loaded."""

    fast = True  # without a memo, equal contents give equal bytes

    def persistent_id(self, value: Any) -> list[str] | None:
        """A set as its members' sorted hashes, since its own order changes from one process to the next."""
        return sorted(map(_digest, value)) if type(value) in (set, frozenset) else None

    def reducer_override(self, value: object) -> Any:
        if isinstance(value, ModuleType):
            return str, (value.__name__,)
        if isinstance(value, CodeType):
            return tuple, ([value.co_code, value.co_consts, value.co_names],)
        if not isinstance(value, FunctionType) or "site-packages" in value.__code__.co_filename:
            return NotImplemented
        read = [value.__globals__.get(name) for name in sorted(_names_in(value.__code__))]
        read += [cell.cell_contents for cell in value.__closure__ or ()]
        return tuple, ([value.__code__, value.__defaults__, value.__kwdefaults__, read],)


def _digest(value: object) -> str:
    contents = io.BytesIO()
    _Contents(contents).dump(value)
    return hashlib.sha256(contents.getbuffer()).hexdigest()[:16]


def _fingerprint(value: object) -> str:
    try:
        return _digest(value)
    except Exception:  # its identity cannot be established, so every use counts
        return uuid.uuid4().hex[:16]


def _simple(value: object, identify: bool) -> object:
    if isinstance(value, np.ndarray | np.generic) and value.dtype.kind not in "mM":
        return value.tolist()
    if isinstance(value, pd.Series | pd.DataFrame):  # their text is cut short
        cells = {str(key): cell for key, cell in value.items()}
        return cells if len(cells) == value.shape[-1] else list(value.items())
    if isinstance(value, pd.Index | np.ndarray):
        return list(value)
    if isinstance(value, set | frozenset):
        return sorted(str(_simple(each, identify) if _ADDRESS.search(str(each)) else each) for each in value)
    if isinstance(value, Mapping):
        return dict(value)
    # An address would make every rerun look like a new trial, and text without it would merge different ones.
    text = _ADDRESS.sub("", str(value))
    return f"{text} #{_fingerprint(value)}" if identify and not isinstance(value, _PLAIN) else text


_ENCODERS = {
    identify: json.JSONEncoder(
        sort_keys=True, default=lambda value, how=identify: _simple(value, how), separators=(",", ":")
    ).encode
    for identify in (False, True)
}


def to_json(name: str, value: object, identify: bool = False) -> str:
    """With `identify`, the text of a function or other object is followed by a hash of its contents."""
    try:
        text = _ENCODERS[identify](value)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must be a dict with text keys that JSON can hold ({error}).") from None
    if len(text) > MAX_PARAMS_BYTES:
        raise ValueError(f"{name} may take {MAX_PARAMS_BYTES:,} bytes as JSON; got {len(text):,}. Store a file name.")
    return text
