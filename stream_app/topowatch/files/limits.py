"""The largest input that is read. Each is far above real use; past it, input is refused at once."""

MAX_ID_LENGTH = 256
"""Characters. The longest ids in use, GUIDs and market location codes, have under 40."""
MAX_LINE_LENGTH = 4 * 2**20
"""Characters. One column per meter for an area of 20,000 channels takes under a quarter of this."""
MAX_COLUMNS = 100_000
MAX_DAYS = 7_305
"""Days that have readings: 20 years. Not first to last stamp, which one wrong clock would stretch."""
MAX_WHOLE_FILE_BYTES = 2**30
"""A workbook or a JSON array, unpacked. Unlike the other formats these cannot be read in pieces."""
MAX_RECORDS = 20_000_000
MAX_PROBLEMS = 200
"""Problems that are listed; the rest are counted."""
MAX_PACKING_RATIO = 200
"""Of a zip archive that unpacks to more than a whole file may have. Readings pack to about a tenth."""
MAX_DEPTH = 12
"""Of objects and lists inside each other. IEC 61968-9 in a message's envelope has 10."""
MAX_KEYS = 2_000
"""Of one object. A day of minutes has 1,440."""
MAX_SHAPES = 100
"""Of the objects in a message, or in a piece of a file. Each takes a millisecond to make sense of."""
MAX_NESTED_CELLS = 100_000_000
"""That a message or a piece of a file is laid out as."""
