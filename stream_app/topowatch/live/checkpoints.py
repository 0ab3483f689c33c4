"""One partition of the state table: checkpoints of many pieces that count whole or not at all."""

import secrets
from collections.abc import Callable, Mapping

import msgspec

from topowatch.errors import Failure
from topowatch.live.batches import Commit
from topowatch.live.cadence import Cadence
from topowatch.live.formats import pack, unpack
from topowatch_core.state.pieces import RELEASED

INDEX_PIECE_BYTES = 500_000
MANIFEST = "manifest"


class AreaNote(msgspec.Struct):
    """What a checkpoint keeps about an area besides its monitor's state."""

    offset: int
    """The first message of the inner topic that this state does not hold."""
    heard_at: float | None = None
    """When its last readings came, by the wall clock."""
    silent: bool = False
    failed_at: int | None = None
    failed_offset: int = 0
    """When and where its monitor raised, until a retry has come past that offset."""
    cadence: Cadence = msgspec.field(default_factory=Cadence)
    delivered_from: int | None = None
    """The area's stream time when its last delivery began."""
    regrouped_at: float = 0
    """When it last gave meters to other areas, by the wall clock."""


class Checkpoint(msgspec.Struct):
    offset: int
    partitions: int
    """Of the inner topic. With another number, areas would be looked for in the wrong partitions."""
    notes: dict[str, AreaNote] = {}
    pieces: dict[str, dict[str, bytes]] = {}
    commits: dict[int, Commit] = {}
    """Of the public topic's partitions."""

    @property
    def resume_at(self) -> int:
        return min([self.offset, *(note.offset for note in self.notes.values())])


class _Index(msgspec.Struct):
    offset: int
    partitions: int
    notes: dict[str, AreaNote]
    keys: dict[str, dict[str, str]]
    commits: dict[int, Commit] = {}


class TablePartition:
    """A key is `serial.writer.name`. None is ever written twice, so no write can harm an older checkpoint.

    A manifest lists the pieces of an index, and the index lists the pieces of every area.
    """

    def __init__(self, place: str) -> None:
        self.place = place
        self.entries: dict[str, bytes] = {}
        self.position = -1
        """The changelog's last offset that `entries` reflects."""
        self.manifest: str | None = None
        """The key of the checkpoint that was loaded or saved last."""
        self._keys: dict[str, dict[str, str]] = {}

    def apply(self, entries: Mapping[str, bytes | None]) -> None:
        for key, value in entries.items():
            if value is None:
                self.entries.pop(key, None)
            else:
                self.entries[key] = value

    def forget(self) -> None:
        """The whole changelog must then be read again."""
        self.entries, self.position, self.manifest, self._keys = {}, -1, None, {}

    def is_whole(self) -> bool:
        """Whether no other worker has replaced the checkpoint that was loaded or saved last."""
        if self.manifest is None:
            return not self.entries
        keys = (key for names in self._keys.values() for key in names.values())
        return self._manifests()[:1] == [self.manifest] and all(key in self.entries for key in keys)

    def hold(self, area: str, pieces: Mapping[str, bytes]) -> None:
        """Keep these in place of the area's pieces. RELEASED says that Kafka alone has the content."""
        self.entries.update({self._keys[area][name]: piece for name, piece in pieces.items()})

    def load(self) -> Checkpoint | None:
        """The newest checkpoint that is whole, or None if there has never been one."""
        manifests = self._manifests()
        for manifest in manifests:
            try:
                parts = unpack(self.entries[manifest], list[str], self.place)
                index = unpack(b"".join(self.entries[key] for key in parts), _Index, self.place)
                pieces = {
                    area: {name: self.entries[key] for name, key in keys.items()}
                    for area, keys in index.keys.items()
                }
            except (KeyError, ValueError):
                continue  # a former owner wrote it too late, when its pieces were gone
            self.manifest, self._keys = manifest, index.keys
            return Checkpoint(index.offset, index.partitions, index.notes, pieces, index.commits)
        if manifests or any(_serial(key) != 1 for key in self.entries):
            raise Failure(
                f"{self.place} holds no whole checkpoint; its cleanup.policy must be compact alone, "
                "and only workers may write to it"
            )
        return None

    def save(
        self,
        checkpoint: Checkpoint,
        flush_alerts: Callable[[], None],
        write: Callable[[Mapping[str, bytes | None]], None],
        commit: Callable[[int], bool],
    ) -> bool:
        """The commit order. A crash between any two steps loses nothing; it can only repeat alerts."""
        stem = f"{_serial(self.manifest or '0') + 1:012d}.{secrets.token_hex(6)}"
        keys, new = self._name_pieces(checkpoint.pieces, stem)
        if RELEASED in new.values():
            return False  # another worker has deleted it, so that one has the partition now
        index = pack(
            _Index(checkpoint.offset, checkpoint.partitions, checkpoint.notes, keys, checkpoint.commits)
        )
        starts = range(0, len(index), INDEX_PIECE_BYTES)
        parts = {f"{stem}.index-{start}": index[start : start + INDEX_PIECE_BYTES] for start in starts}
        manifest = {f"{stem}.{MANIFEST}": pack(list(parts))}

        # 1. The alerts that led to this state are stored, since the state will not raise them again.
        flush_alerts()
        # 2. The pieces that have changed are stored, beside those of the last checkpoint.
        write(new | parts)
        # 3. The manifest is stored. From here on, recovery starts from this checkpoint.
        write(manifest)
        self.apply(new | parts | manifest)
        self.manifest, self._keys = next(iter(manifest)), keys
        # 4. The offset is committed. Kafka refuses that if another worker has taken the partition over,
        #    and that worker may be building on the last checkpoint.
        if not commit(checkpoint.resume_at):
            return False
        # 5. All that this checkpoint does not use is deleted.
        used = {key for names in keys.values() for key in names.values()} | parts.keys() | manifest.keys()
        unused = dict.fromkeys(self.entries.keys() - used)
        write(unused)
        self.apply(unused)
        return True

    def _manifests(self) -> list[str]:
        """The newest first."""
        return sorted((key for key in self.entries if key.endswith(f".{MANIFEST}")), reverse=True)

    def _name_pieces(
        self, pieces: Mapping[str, Mapping[str, bytes]], stem: str
    ) -> tuple[dict[str, dict[str, str]], dict[str, bytes]]:
        """The key of every piece, and the entries that the table does not have yet."""
        keys: dict[str, dict[str, str]] = {area: {} for area in pieces}
        new: dict[str, bytes] = {}
        for area, named in pieces.items():
            for name, piece in named.items():
                key = self._keys.get(area, {}).get(name, "")
                if key not in self.entries or piece not in (RELEASED, self.entries[key]):
                    key = f"{stem}.{len(new)}"
                    new[key] = piece
                keys[area][name] = key
        return keys, new


def _serial(key: str) -> int:
    serial = key.partition(".")[0]
    return int(serial) if serial.isdecimal() else 0
