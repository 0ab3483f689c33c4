"""Names the formats that head-ends write and topowatch does not read."""

import re

from topowatch.errors import BadInput
from topowatch.files.sources import Source

_BY_START = {
    r'"?100"?,"?NEM12': "NEM12",
    r'"?100"?,"?NEM13': "NEM13",
    r'"?MEP[A-Z]{2}\d\d"?,': "CMEP",
    r"<(?:\?xml|!--|[A-Za-z_][\w:.-]*(?:\s*>\s*<|\s+[\w:]+\s*=))": "XML",
    r"UNA:\+|UNB\+UNO": "EDIFACT (MSCONS)",
}
_BY_SUFFIX = {
    ".xml": "XML",
    ".xls": "a workbook of Excel 2003",
    ".xlsb": "a binary workbook",
    ".ods": "an OpenDocument workbook",
    ".avro": "an Avro file",
    ".orc": "an ORC file",
    ".7z": "a 7z archive",
    ".rar": "a RAR archive",
    ".tar": "a tar archive",
    ".tgz": "a tar archive",
    ".zst": "packed with Zstandard",
    ".zip": "an archive inside an archive",
}


def foreign_text(start: str) -> str | None:
    return next(
        (name for pattern, name in _BY_START.items() if re.match(pattern, start[:500].lstrip())), None
    )


def foreign_file(source: Source) -> str | None:
    return _BY_SUFFIX.get(source.format)


def refuse_foreign(source: Source, name: str | None) -> None:
    if name:
        raise BadInput(
            f"{source}: is {name}, which is not read; give its table as CSV, Parquet, JSON or xlsx"
        )
