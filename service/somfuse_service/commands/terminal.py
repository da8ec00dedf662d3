"""What the commands show: progress, results, notes, and one line for a fault."""

import os
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from pydantic import ValidationError
from tqdm import tqdm

from somfuse._util import threads
from somfuse._util.progress import Progress
from somfuse.errors import InputError, SomfuseError
from somfuse.io.reading import Overrides
from somfuse_service.settings import CommandSettings

_OVERRIDE = re.compile(rf"(?<![\w'\"-])(?:{'|'.join(Overrides.model_fields)})=")
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")
_CLOSED_PIPE = 141


@contextmanager
def running() -> Iterator[None]:
    """Applies the settings, and turns each fault of a user's making into an error of one line."""
    try:
        threads.set_count(CommandSettings().threads)
        yield
    except SomfuseError as error:
        raise InputError(_for_a_terminal(str(error))) from None
    except ValidationError as error:
        from somfuse_service.http.problems import describe

        raise InputError(_for_a_terminal(describe(error.errors()))) from None
    except BrokenPipeError:
        # A reader such as `head` has had enough. Python would complain again when it flushes on the way out.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(_CLOSED_PIPE)
    except OSError as error:
        raise InputError(f"{error.filename}: {error.strerror}." if error.filename else str(error)) from None


@contextmanager
def progress_bar(title: str, delay: float = 0) -> Iterator[Progress]:
    """Shown on a terminal only, and cleared at the end. With a `delay`, it waits for progress after so many seconds."""
    shape = "{l_bar}{bar}| {elapsed}"
    with tqdm(desc=title, total=1, disable=None, leave=False, bar_format=shape, miniters=0, delay=delay) as bar:

        def progress(done: float) -> None:
            with bar.get_lock():
                bar.update(max(min(done, 1) - bar.n, 0))

        yield progress


def show(lines: Iterable[str]) -> None:
    for line in lines:
        print(_CONTROL.sub(" ", line))


def tell(notes: Iterable[str]) -> None:
    for note in notes:
        print(f"note: {_for_a_terminal(note)}", file=sys.stderr)


def _for_a_terminal(message: str) -> str:
    """The reader's overrides spelled as flags, and nothing from a file that a terminal would act on."""
    return _CONTROL.sub(" ", _OVERRIDE.sub(r"--\g<0>", message))
