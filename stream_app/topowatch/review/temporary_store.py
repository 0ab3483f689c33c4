"""Keeps evidence and snapshots out of memory, since every worker holds those of the whole fleet."""

import sqlite3


def temporary_database() -> sqlite3.Connection:
    """In SQLite's own temporary file, which is private and goes with the process."""
    database = sqlite3.connect("", check_same_thread=False)
    database.execute("PRAGMA journal_mode = OFF")
    return database


class TemporaryStore:
    """Bytes by key."""

    def __init__(self) -> None:
        self._database = temporary_database()
        self._database.isolation_level = None
        self._database.execute("CREATE TABLE packed (key TEXT PRIMARY KEY, content BLOB)")

    def put(self, key: str, content: bytes) -> None:
        self._database.execute("REPLACE INTO packed VALUES (?, ?)", (key, content))

    def get(self, key: str) -> bytes | None:
        row = self._database.execute("SELECT content FROM packed WHERE key = ?", (key,)).fetchone()
        return row[0] if row else None

    def remove(self, key: str) -> None:
        self._database.execute("DELETE FROM packed WHERE key = ?", (key,))
