"""Where results go: one folder that is safe to share, and another for the fits."""

import os
import re
import tempfile
from argparse import Namespace
from collections.abc import Collection, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ltabayes.cli.printing import say
from ltabayes.cli.syntax import ML, named_files, number_or_text, words
from ltabayes.data.errors import InputError
from ltabayes.data.limits import FEWEST
from ltabayes.results.report.files import MODELS_FILES, REPORT_FILES, SELECTION_FILES
from ltabayes.results.report.lock import claimed
from ltabayes.results.tables.common import Fit
from ltabayes.sampling.engines import ENGINES
from ltabayes.sampling.storage import ORDINARY_FOLDER, PRIVATE_FOLDER, check_destination, save
from ltabayes.spec.arguments import refuse, whole_number

if TYPE_CHECKING:
    from ltabayes.results.report.manuscript import ForPrint

FIT_FILES = tuple(f"{engine}.nc" for engine in (*ENGINES, ML))
EXPORT_HEADER = re.compile(rb'(\xef\xbb\xbf)?id,(copy,)?(wave,|time,)?"?p_')
"""How a file of `classify` begins."""
PRIVATE = "Fits hold people's answers and ids. Guard them as you guard the data."


def checked_folder(
    flag: str,
    given: str | None,
    names: Collection[str],
    args: Namespace,
    mode: int = ORDINARY_FOLDER,
) -> Path | None:
    """The folder that a flag names, held until the command ends, if these files may go there."""
    whole_number("--fewest", args.fewest, 0)
    if args.formats or args.width or args.greyscale:
        for_print(args)
        refuse({"--formats needs a folder. Name one with --out.": args.out is None})
    if given is None:
        return None
    if not given.strip():
        raise InputError(f"{flag} is empty. Name a folder.")
    folder = Path(given).expanduser()
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{flag} takes a folder, and {folder} is a file.")
    for source in _sources(args):
        if source.exists() and any(p.exists() and p.samefile(source) for p in _in(folder, names)):
            raise InputError(f"A result would replace the input {source}. Choose another {flag}.")
    args.held.enter_context(claimed(folder, names, args.overwrite, mode))
    return folder


def for_print(args: Namespace) -> "ForPrint":
    """The further formats that the flags ask for."""
    from ltabayes.results.report.manuscript import ForPrint  # which needs Matplotlib

    return ForPrint(words(args.formats), args.width and number_or_text(args.width), args.greyscale)


def shared_folder(path: Path) -> Path | None:
    """The folder for sharing that a path lies in, if any. Its results or their fits mark it."""
    for folder in path.resolve().parents:
        for main, *others in (REPORT_FILES, SELECTION_FILES, MODELS_FILES):
            if _holds(folder, [main]) and _holds(folder, others):
                return folder
        if _holds(folder.parent / f"{folder.name}-fits", FIT_FILES):
            return folder
    return None


def _holds(folder: Path, names: Collection[str]) -> bool:
    return any(map(os.path.exists, _in(folder, names)))


def _sources(args: Namespace) -> list[Path]:
    if "file" in args:
        return [Path(args.file).expanduser()]
    return [path for _, path in named_files(getattr(args, "files", []))]


def _is_export(path: Path) -> bool:
    with suppress(OSError), path.open("rb") as file:
        return bool(EXPORT_HEADER.match(file.read(32)))
    return False


def _in(folder: Path, names: Collection[str]) -> list[Path]:
    return [folder / name for name in names]


def sharing_note(out: Path, args: Namespace) -> str:
    """Whether a folder of results may be passed on as it is."""
    if args.fewest < FEWEST:
        return f"With --fewest {args.fewest}, these files may give a few people's answers away."
    inside = [path for path in _sources(args) if path.resolve().is_relative_to(out.resolve())]
    if private := inside or sorted([*out.glob("*.nc"), *filter(_is_export, out.rglob("*.csv"))]):
        return f"These files hold no person's answers, but {private[0].name} in that folder does."
    return (
        "These files hold no person's answers, so they are safe to share. They withhold what rests "
        f"on fewer than {args.fewest} people; for public data, --fewest 0 shows it."
    )


class Output:
    """The two folders of a run, claimed before any sampling, and the fits saved so far."""

    def __init__(self, args: Namespace) -> None:
        self.out = checked_folder("--out", args.out, REPORT_FILES, args)
        fits = args.fits
        if self.out is not None:
            fits = str(_beside(self.out)) if fits is None else fits
            if fits.strip() and Path(fits).expanduser().resolve().is_relative_to(
                self.out.resolve()
            ):
                raise InputError(
                    f"The fits hold people's answers, so they cannot go into {self.out}, which is "
                    "for sharing. Name a folder outside it with --fits."
                )
        self._private = checked_folder("--fits", fits, FIT_FILES, args, PRIVATE_FOLDER)
        self._overwrite = args.overwrite
        self.fits: dict[str, Any] = {}
        self._saved: dict[str, Path] = {}
        self._announced: set[str] = set()

    def keep(self, engine: str, fit: Fit) -> None:
        """Save a fit if that was asked for. It ends an earlier result, unless it was cut short."""
        self.fits[engine] = fit
        if self._private is None or (fit.attrs["status"] == "interrupted" and self._earlier()):
            return
        earlier, path = self._earlier(), self._private / f"{engine}.nc"
        for stale in earlier if self._overwrite else ():  # one may have been opened since the start
            check_destination(stale, overwrite=True)
        save(fit, path, overwrite=self._overwrite)
        self._saved[engine] = path
        for stale in set(earlier) - {path} if self._overwrite else ():
            stale.unlink()

    def rescue(self) -> None:
        """Save the fits that would otherwise be lost, in a new folder for their owner alone."""
        if unsaved := [engine for engine in self.fits if engine not in self._saved]:
            folder = Path(tempfile.mkdtemp(prefix="ltabayes-fits-"))
            for engine in unsaved:
                save(self.fits[engine], folder / f"{engine}.nc")
                self._saved[engine] = folder / f"{engine}.nc"
        self.announce()

    def announce(self) -> None:
        """Say where the fits are, once, and what they hold."""
        lines = []
        for engine in sorted(set(self._saved) - self._announced):
            attrs = self.fits[engine].attrs
            draws = "" if engine == ML else f", {attrs['iterations']:,} draws per chain"
            lines.append(f"Saved {self._saved[engine]} ({attrs['status']}{draws})")
            self._announced.add(engine)
        say(*lines, PRIVATE * bool(lines))

    def _earlier(self) -> Sequence[Path]:
        """The files of a result that this run is to replace."""
        paths = _in(self._private, FIT_FILES) if self._private else []
        paths += _in(self.out, REPORT_FILES) if self.out else []
        return [path for path in paths if path.exists() and path not in self._saved.values()]


def _beside(out: Path) -> Path:
    named = out.resolve() if out.name in ("", "..") else out
    if not named.name:
        raise InputError(f"There is no room beside {out} for the fits. Choose another --out.")
    return named.with_name(f"{named.name}-fits")
