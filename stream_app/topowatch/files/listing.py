"""Finds the files of readings in the paths that a user gives."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from topowatch.errors import BadInput
from topowatch.files.foreign import foreign_file, refuse_foreign
from topowatch.files.sources import Source, may_hold_data
from topowatch.files.tables import is_table


def list_files(paths: Sequence[Path], ignored: set[Path]) -> tuple[list[Path], list[Source]]:
    """The tables and archives, and the other files that lie among them."""
    files: list[Path] = []
    others: list[Source] = []
    problems = [] if paths else ["READINGS is missing; give a file or a folder of readings"]
    for path in paths:
        if not path.exists():
            problems.append(f"{path}: no such file or folder; check the path")
        elif not path.is_dir():
            files.append(path)
        else:
            inside = list(map(Source, _files_in(path, ignored)))
            tables = [one.path for one in inside if is_table(one) or one.format == ".zip"]
            files += tables
            others += (one for one in inside if not is_table(one) and one.format != ".zip")
            if not tables:
                for one in inside:
                    refuse_foreign(one, foreign_file(one))
                problems.append(f"{path}: holds no CSV, Parquet, JSON or xlsx file; check the path")
    if problems:
        raise BadInput(*problems)
    return files, others


def _files_in(folder: Path, ignored: set[Path]) -> Iterator[Path]:
    for path in sorted(folder.iterdir()):
        if may_hold_data(path.name) and path.resolve() not in ignored:
            yield from _files_in(path, ignored | {folder.resolve()}) if path.is_dir() else [path]
