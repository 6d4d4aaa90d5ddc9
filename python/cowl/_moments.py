"""Arrow goes by the first of some Python dates or times, and makes the rest fit without a word."""

import datetime
import numbers
from collections.abc import Mapping
from typing import Any

import pyarrow as pa


def is_moment(kind: pa.DataType) -> bool:
    return bool(pa.types.is_date(kind) or pa.types.is_timestamp(kind))


def checked_moments(values: Any, inferred: Any) -> Any:
    """Mends Arrow's reading of `values`: dates beside times become midnights, and numbers are refused."""
    if pa.types.is_date(inferred.type) and _any_of(values, datetime.datetime):
        midnight = datetime.time()
        values = [datetime.datetime.combine(v, midnight) if type(v) is datetime.date else v for v in values]
        inferred = pa.array(values, from_pandas=True)
    _check(values, inferred.type)
    return inferred


def _any_of(values: Any, kind: type) -> bool:
    """NaN and NaT, which stand for null, differ from themselves."""
    if not any(issubclass(each, kind) for each in set(map(type, values))):
        return False
    return any(isinstance(value, kind) and value == value for value in values)


def _check(values: Any, kind: pa.DataType) -> None:
    if is_moment(kind) and _any_of(values, numbers.Number):
        raise ValueError("it has numbers among its dates or times")
    if pa.types.is_date(kind) and _any_of(values, datetime.datetime):
        raise ValueError("it has both dates and times")
    if pa.types.is_struct(kind):
        for field in kind:
            _check([value.get(field.name) for value in values if isinstance(value, Mapping)], field.type)
    elif pa.types.is_list(kind):
        _check([item for value in values if hasattr(value, "__iter__") for item in value], kind.value_type)
