"""Logs as lines of JSON on standard error, with no clinical text and no secret.

Only our own messages are written to be logged. A library's message, or an exception's, may quote
a request, so the line says where it came from and leaves its words out.
"""

import json
import logging
import os
import sys
import threading
import traceback
import warnings
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from typing import Any

from mdt.operations.secrets import concealer
from mdt.settings import Settings

logger = logging.getLogger(__name__)

QUIET_LIBRARIES = {
    "HF_HUB_DISABLE_PROGRESS_BARS": "1",
    "LANCEDB_LOG": "off",
    "LOGURU_AUTOINIT": "0",
}
"""These write to standard error without going through `logging`."""
MAX_ERRORS = 10


def log_as_json(settings: Settings) -> None:
    """Sends every logger's lines to standard error as JSON, for the rest of the process."""
    os.environ.update(QUIET_LIBRARIES)
    handler = logging.StreamHandler()
    handler.setFormatter(JsonLines(concealer(settings)))
    handler.addFilter(lambda record: _is_ours(record.name) or record.levelno >= logging.WARNING)

    # Libraries add handlers of their own when imported, which may be long after this.
    logging.Logger.callHandlers = lambda _, record: handler.handle(record)  # type: ignore[assignment,method-assign]
    logging.raiseExceptions = False  # Or a message that cannot be formatted prints its arguments.
    logging.getLogger("mdt").setLevel(logging.INFO)

    sys.excepthook = lambda _, error, __: logger.critical("stopped by an error", exc_info=error)
    sys.unraisablehook = lambda it: logger.error("an error was ignored", exc_info=it.exc_value)
    threading.excepthook = lambda it: logger.error("a thread failed", exc_info=it.exc_value)
    warnings.showwarning = _log_warning


class JsonLines(logging.Formatter):
    def __init__(self, conceal: Callable[[str], str]) -> None:
        super().__init__()
        self._conceal = conceal

    def format(self, record: logging.LogRecord) -> str:
        line: dict[str, object] = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": "a library's message, withheld",
            "at": f"{record.pathname}:{record.lineno}",
        }
        if _is_ours(record.name):
            arguments = tuple(map(_argument, record.args or ()))
            text = str(record.msg) % arguments if arguments else str(_argument(record.msg))
            line["message"] = self._conceal(text)
            if str(record.msg).startswith("case %s"):
                line["case"] = arguments[0]
        if record.exc_info and (error := record.exc_info[1]):
            line["errors"] = [_described(each) for each in _causes(error, set())]
        return json.dumps(line, default=str)


def _is_ours(name: str) -> bool:
    return name.partition(".")[0] == "mdt"


def _argument(value: object) -> object:
    foreign = isinstance(value, BaseException) and not _is_ours(type(value).__module__)
    return type(value).__name__ if foreign else value


def _causes(error: BaseException, seen: set[int]) -> Iterator[BaseException]:
    if id(error) in seen or len(seen) >= MAX_ERRORS:
        return
    seen.add(id(error))
    yield error
    members = error.exceptions if isinstance(error, BaseExceptionGroup) else ()
    for cause in (error.__cause__ or error.__context__, *members):
        if cause is not None:
            yield from _causes(cause, seen)


def _described(error: BaseException) -> dict[str, object]:
    stack = [
        f"{frame.f_code.co_filename}:{line} in {frame.f_code.co_name}"
        for frame, line in traceback.walk_tb(error.__traceback__)
    ]
    # The system's own name for a full disk or a refused connection, which quotes nothing.
    number = error.errno if isinstance(error, OSError) else None
    reason = {"reason": os.strerror(number)} if isinstance(number, int) and number > 0 else {}
    return {"type": type(error).__name__, **reason, "stack": stack}


def _log_warning(
    message: object, category: type[Warning], filename: str, lineno: int, *_: Any, **__: Any
) -> None:
    logger.warning("%s at %s:%s", category.__name__, filename, lineno)
