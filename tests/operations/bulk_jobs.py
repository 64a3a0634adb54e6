"""Jobs for the tests of `run_bulk`, in a module that its processes import quickly."""

import os
import re
import signal
from pathlib import Path

from mdt.case.values import Problem


class FieldProblem(Problem):
    def __init__(self, field, message):
        super().__init__(message)


def where(*_):
    print("A library's chatter")
    return os.getpid(), os.nice(0), Path.cwd()


def refuse():
    raise FieldProblem("files", "Save it as text.")


def spin(note="spinning"):
    """Never lets go of the interpreter, as native code may not."""
    Path(f"{note}.part").write_text(str(os.getpid()))
    Path(f"{note}.part").rename(note)
    re.match(r"(a+)+b", "a" * 100)


def die_once():
    if not Path("died").exists():
        Path("died").touch()
        os.kill(os.getpid(), signal.SIGKILL)
    return "done"
