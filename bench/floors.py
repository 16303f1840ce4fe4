"""The work that no writer or reader can avoid, done with nothing else, on all cores."""

import os
import sqlite3
import time
import zlib
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple, TypeVar

from bench.peers import connect_duckdb
from bench.workload import Data, Run

T = TypeVar("T")
CORES = len(os.sched_getaffinity(0))
STEP = 1 << 20
ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"


def on_all_cores(work: Callable[[T], object], items: Iterable[T]) -> None:
    with ThreadPoolExecutor(CORES) as pool:
        list(pool.map(work, items))


def sync_directory(path: Path) -> None:
    directory = os.open(path, os.O_RDONLY)
    os.fsync(directory)
    os.close(directory)


def write_and_sync(path: Path, parts: Iterable[bytes]) -> None:
    with path.open("wb") as file:
        file.writelines(parts)
        file.flush()
        os.fsync(file.fileno())


def varint(data: bytes, at: int) -> tuple[int, int]:
    """Returns a zigzag number that is not negative, and where it ends."""
    value = shift = 0
    while data[at] & 0x80:
        value |= (data[at] & 0x7F) << shift
        at, shift = at + 1, shift + 7
    return (value | data[at] << shift) >> 1, at + 1


class Page(NamedTuple):
    frame: bytes
    raw_size: int
    uses_dictionary: bool
    rows: range  # Within its file, if the column does not repeat.


def chunks_in(path: Path) -> Iterator[list[Page]]:
    """The zstd pages of each column chunk of a Parquet file."""
    import pyarrow.parquet as pq

    data, footer, first_row = path.read_bytes(), pq.read_metadata(path), 0
    for group in map(footer.row_group, range(footer.num_row_groups)):
        for chunk in map(group.column, range(group.num_columns)):
            at = chunk.dictionary_page_offset or chunk.data_page_offset
            end, row, pages = at + chunk.total_compressed_size, first_row, []
            while at < end:
                # A header has a type, two sizes, perhaps a checksum, a count and an encoding.
                is_dictionary = data[at + 1] == 4
                raw_size, at = varint(data, at + 3)
                size, at = varint(data, at + 1)
                at = varint(data, at + 1)[1] if data[at] == 0x15 else at
                count, at = varint(data, at + 2)
                encoding, at = varint(data, at + 1)
                start = data.index(ZSTD_MAGIC, at)
                rows = range(row, row if is_dictionary else row + count)
                at, row = start + size, rows.stop
                pages.append(Page(data[start:at], raw_size, encoding == 8, rows))
            yield pages
        first_row += group.num_rows


def pages_in(path: Path) -> Iterator[tuple[bytes, int]]:
    return ((page.frame, page.raw_size) for pages in chunks_in(path) for page in pages)


def read_file(path: Path) -> None:
    with path.open("rb", buffering=0) as file:
        starts = range(0, path.stat().st_size, STEP)
        on_all_cores(lambda at: len(os.pread(file.fileno(), STEP, at)), starts)


def scan_database(path: Path) -> None:
    with connect_duckdb() as connection:
        connection.execute(f"ATTACH '{path}' AS input (READ_ONLY); USE input")
        [(table,)] = connection.execute("SHOW TABLES").fetchall()
        connection.execute(f"SELECT last(COLUMNS(*)) FROM {table}").fetchall()


def write(
    read: Callable[[Path], None],
    write_with_calve: Callable[[Run], object],
    run: Run,
    store: Callable[[Path, Iterable[bytes]], None] = write_and_sync,
) -> int:
    """Reads the input, and compresses, writes and syncs the pages that calve would."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    write_with_calve(run)
    files = list(run.output.rglob("*.parquet"))
    codec = pa.Codec("zstd", 1)
    packed = [page for file in files for page in pages_in(file)]
    # A page that zstd barely shrinks need not go through it.
    raw = [codec.decompress(page, size) for page, size in packed if len(page) < 0.9 * size]
    os.sync()
    run.start_clock()
    read(run.input)
    with ThreadPoolExecutor(1) as disk:
        written = disk.submit(store, run.output / "floor", (page for page, _ in packed))
        on_all_cores(lambda page: len(codec.compress(page)), raw)
        written.result()
    return sum(pq.read_metadata(file).num_rows for file in files)


def read_all(run: Run) -> int:
    """Decompresses each page, and has the kernel provide as much memory as the result takes."""
    import mmap

    import pyarrow as pa
    from calve import open_table

    size = rows = 0
    for batch in open_table(run.input).scan().to_arrow_batch_reader():
        size, rows = size + batch.nbytes, rows + len(batch)
    codec = pa.Codec("zstd")
    pages = [page for file in run.input.parents[1].glob("data/*") for page in pages_in(file)]
    run.start_clock()
    memory = mmap.mmap(-1, size, mmap.MAP_PRIVATE)
    memory.madvise(mmap.MADV_HUGEPAGE)
    with open("/dev/zero", "rb", buffering=0) as zeros:
        # Reading one byte into a huge page faults it in, without the GIL.
        firsts = [memoryview(memory)[at : at + 1] for at in range(0, size, 2 * STEP)]
        on_all_cores(lambda i: os.readv(zeros.fileno(), firsts[i::CORES]), range(CORES))
    on_all_cores(lambda i: [len(codec.decompress(*page)) for page in pages[i::CORES]], range(CORES))
    return rows


def read_row(path: Path, row: int, run: Run) -> None:
    """Decompresses the pages that hold the row, and the dictionaries that they use."""
    import pyarrow as pa

    codec, needed = pa.Codec("zstd"), []
    for pages in chunks_in(path):
        for page in pages:
            if row in page.rows:
                needed += [page, pages[0]] if page.uses_dictionary else [page]
    run.start_clock()
    on_all_cores(lambda page: codec.decompress(page.frame, page.raw_size), needed)
    run.seconds = time.perf_counter() - run.started


def plan(run: Run) -> int:
    """Inflates each block of each manifest, with zlib. The time is divided among the cores."""
    blocks = []
    for manifest in run.input.parent.glob("*-m0.avro"):
        data = manifest.read_bytes()
        for block in data.split(data[-16:])[1:-1]:
            blocks.append(block[varint(block, varint(block, 0)[1])[1] :])
    started = time.perf_counter()
    for block in blocks:
        zlib.decompress(block, -15, 1024)
    run.seconds = (time.perf_counter() - started) / CORES
    return 1


def commits(count: int, rows: int, run: Run) -> int:
    """Syncs a data file, a manifest, its list, a metadata file and their folders, then commits."""
    sizes = {"data/d": 12_000, "metadata/m": 4000, "metadata/l": 4000, "metadata/j": 80_000}
    folders = [run.output / "data", run.output / "metadata"]
    for folder in folders:
        folder.mkdir()
    catalog = sqlite3.connect(run.output / "catalog.db", isolation_level=None)
    catalog.execute("CREATE TABLE tables AS SELECT 0 AS version")
    run.start_clock()
    for number in range(count):
        for name, size in sizes.items():
            write_and_sync(run.output / f"{name}{number}", [bytes(size)])
        for folder in folders:
            sync_directory(folder)
        catalog.execute("UPDATE tables SET version = version + 1")
    return count * Data(run.output, run.scale).scaled(rows)
