"""Arguments as people write them, turned into what the extension reads."""

import datetime
import os
import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeAlias, TypedDict

from cowl import _core
from cowl._errors import InvalidInputError
from cowl._plugins import Index, IndexAdapter, MergeRule, RuleAdapter
from cowl._results import Progress

PathLike: TypeAlias = str | os.PathLike[str]
Names: TypeAlias = str | Iterable[str]
Settings: TypeAlias = Mapping[str, str | int | float | bool]
Time: TypeAlias = str | datetime.date


class EngineOptions(TypedDict, total=False):
    storage_options: Settings | None
    """Credentials and endpoints, under the names that `deltalake` takes."""
    settings: Settings | None
    """Hudi's settings. A new table stores them; otherwise they override the stored ones."""
    threads: int | None
    """The default is one for each core and, on a store, eight more, as far as the memory limit allows."""
    memory_limit: int | str | None
    """Bytes, or a size such as "512M"."""
    merge_rule: MergeRule | None
    index_library: PathLike | None
    """A shared library with an index that is written in C++."""
    on_progress: Callable[[Progress], object] | None
    explain: _core.Explain | None


class OpenOptions(EngineOptions, total=False):
    """How one `Table` or `SqlSession` works. None of it is stored."""

    index: Index | None
    """Used instead of the table's own index."""


def wrong_type(name: str, expected: str, value: object) -> TypeError:
    return TypeError(f"{name} must be {expected}, not {type(value).__name__}")


def not_empty(text: str | None, name: str) -> str | None:
    """An empty variable must not turn a filter or a time into none."""
    if isinstance(text, str) and not text.strip():
        raise InvalidInputError(f"{name} is empty")
    return text


def path_text(path: PathLike, name: str = "path") -> str:
    if not isinstance(path, str | os.PathLike):
        raise wrong_type(name, "a str or a path", path)
    text = os.fsdecode(path)
    if not text or "\0" in text:
        raise InvalidInputError(f"{name} cannot be {text!r}")
    return text


def name_list(value: Names | None, name: str) -> list[str] | None:
    """A column's name has no comma, so "a, b" is two."""
    if value is None:
        return None
    if isinstance(value, str):
        return [word.strip() for word in value.split(",")]
    if not isinstance(value, Iterable):
        raise wrong_type(name, "a str or a list of str", value)
    return list(value)


def text_list(value: str | Iterable[str] | None, name: str) -> list[str] | None:
    return [value] if isinstance(value, str) else name_list(value, name)


def settings_text(settings: Settings | None, name: str = "settings") -> dict[str, str]:
    if not isinstance(settings, Mapping | None):
        raise wrong_type(name, "a dict", settings)
    texts = {}
    for key, value in (settings or {}).items():
        if not isinstance(key, str):
            raise wrong_type(f"a key of {name}", "a str", key)
        if not isinstance(value, str | int | float):
            raise wrong_type(f"{name}[{key!r}]", "a str, a number or a bool", value)
        texts[key] = str(value).lower() if isinstance(value, bool) else str(value)
    return texts


def time_text(time: Time | None, name: str) -> str | None:
    """A datetime with a zone is given in UTC, and one without is taken as the timeline's own time."""
    if isinstance(time, datetime.datetime):
        if time.tzinfo is not None:
            time = time.astimezone(datetime.UTC)
        return f"{time:%Y-%m-%d %H:%M:%S}.{time.microsecond // 1000:03}"
    if isinstance(time, datetime.date):
        return time.isoformat()
    return not_empty(time, name)


def _byte_count(size: int | str | None) -> int | None:
    if not isinstance(size, int | str | None):
        raise wrong_type("memory_limit", "an int or a str", size)
    if size is None:
        return None
    found = re.fullmatch(r"(\d+(?:\.\d+)?) *(?:([kmgt])i?)?b?", str(size).lower())
    count = float(found[1]) * 1024 ** " kmgt".index(found[2] or " ") if found else 0
    if not 1 << 20 <= count < 1e18:
        raise InvalidInputError(
            f"memory_limit is a size of at least 1M, such as '512M' or '2G', not {size!r}"
        )
    return int(count)


def _reporter(callback: Callable[[Progress], object]) -> Callable[[str, str, int, int], object]:
    if not callable(callback):
        raise wrong_type("on_progress", "a function", callback)
    return lambda phase, unit, done, total: callback(Progress(phase, unit, done, total or None))


def open_arguments(options: OpenOptions) -> dict[str, Any]:
    for name in options.keys() - OpenOptions.__annotations__.keys():
        raise TypeError(f"there is no option {name!r}; there are {', '.join(OpenOptions.__annotations__)}")
    threads, explain = options.get("threads"), options.get("explain")
    if isinstance(threads, int) and not 1 <= threads <= 1024:
        raise InvalidInputError(f"threads is a number from 1 to 1024, not {threads}")
    if not isinstance(explain, _core.Explain | None):
        raise wrong_type("explain", "a cowl.Explain", explain)
    arguments: dict[str, Any] = {
        "threads": threads,
        "explain": explain,
        "memory_limit": _byte_count(options.get("memory_limit")),
        "settings": settings_text(options.get("settings")),
        "storage_options": settings_text(options.get("storage_options"), "storage_options"),
    }
    if (index := options.get("index")) is not None:
        arguments["index"] = IndexAdapter(index)
    if (library := options.get("index_library")) is not None:
        if index is not None:
            raise TypeError("give index or index_library, not both")
        arguments["index"] = path_text(library, "index_library")
    if (rule := options.get("merge_rule")) is not None:
        arguments["merge_rule"] = RuleAdapter(rule)
    if (callback := options.get("on_progress")) is not None:
        arguments["on_progress"] = _reporter(callback)
    return arguments
