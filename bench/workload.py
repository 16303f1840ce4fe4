"""What a workload is made of."""

import re
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

CALVE = str(Path(sys.executable).with_name("calve"))
NEWEST_PEERS = Path(__file__).resolve().parent.parent / "build/peers"
OURS = "calve"
BASELINE = "PyIceberg"
# These two are not peers. The second gives the share of calve's work that one core does alone.
FLOOR = "floor"
ON_ONE_CORE = "calve on one core"

# A virtual machine hands free memory back to its host, and touching it again costs more than the
# work that is measured. Whoever ran after a hungry contender would win, so each starts alike.
WARM_MEMORY = """
import mmap
memory = mmap.mmap(-1, 3 << 30, mmap.MAP_PRIVATE)
memory.madvise(mmap.MADV_HUGEPAGE)
memory[:: mmap.PAGESIZE] = bytes(len(memory) // mmap.PAGESIZE)
"""


@dataclass(frozen=True)
class Data:
    """Where inputs are kept, and their size as a multiple of the standard one."""

    root: Path
    scale: float
    # For a workload on S3: the properties of a warehouse that can be filled without the delay.
    storage: Mapping[str, str] = field(default_factory=dict)

    def scaled(self, count: int) -> int:
        return max(1, round(count * self.scale))

    def once(self, name: str, make: Callable[[Path], object]) -> Path:
        """A directory that `make` fills the first time it is asked for."""
        directory = self.root / f"{name}-x{self.scale:g}"
        if not (directory / ".ready").exists():
            print(f"generating {directory}", file=sys.stderr)
            shutil.rmtree(directory, ignore_errors=True)
            directory.mkdir(parents=True)
            make(directory)
            (directory / ".ready").touch()
        return directory


@dataclass(frozen=True)
class Input:
    path: Path
    expected_count: int


@dataclass
class Run:
    """One contender's turn. It writes only below `output`, and to the warehouse in `storage`."""

    input: Path
    output: Path
    scale: float
    storage: Mapping[str, str]
    started: float = 0.0
    warms_memory: bool = False
    # Set by a contender whose work is done by another process.
    peak_kib: int | None = None
    # Set by one that reports another time than that of its whole turn.
    seconds: float | None = None

    def start_clock(self) -> None:
        """Leaves imports and other preparation out of the time."""
        if self.warms_memory:
            subprocess.run([sys.executable, "-c", WARM_MEMORY], check=True)
        self.started = time.perf_counter()

    @contextmanager
    def paused(self) -> Iterator[None]:
        since = time.perf_counter()
        yield
        self.started += time.perf_counter() - since


@dataclass(frozen=True)
class Command:
    """A contender that is timed as a whole process."""

    arguments: Callable[[Run], Sequence[str]]

    def __call__(self, run: Run) -> None:
        subprocess.run(self.arguments(run), stdout=subprocess.DEVNULL, check=True)


# A contender in Python imports what it needs itself, so that it pays for no other's memory. It
# returns the count of what it read, or None if it wrote.
Function = Callable[[Run], int | None]


@dataclass(frozen=True)
class Workload:
    name: str
    goal: str
    prepare: Callable[[Data], Input]
    contenders: Mapping[str, Command | Function]
    # The part of the output whose bytes are reported.
    measured_files: str = "**/*"
    grows_tenfold: bool = True
    # Whether some contender needs gigabytes.
    is_bulky: bool = False
    is_on_s3: bool = False
    # Requests to S3 are reported for each of so many steps.
    steps: int | None = None
    # The contender whose speed the others' is a multiple of.
    baseline: str = BASELINE
    # Whether the peers run with the versions in bench/requirements.txt.
    has_newest_peers: bool = False
    # A turn is stopped after so long, and reported as longer.
    patience_seconds: float | None = None


def peak_kib_of(process: int | str) -> int:
    # Not getrusage: its peak starts at that of the parent, which generated the data.
    return int(re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{process}/status").read_text())[0])
