import re
import subprocess
from pathlib import Path

import pytest

SIMULATOR = Path(__file__).parents[2] / "build" / "release" / "calve_sim"


def simulate(*arguments, status=0):
    result = subprocess.run([SIMULATOR, *arguments], capture_output=True, text=True, timeout=600)
    assert result.returncode == status, result.stdout[-4000:] + result.stderr
    return result.stdout


def test_promises_hold_through_every_kind_of_fault():
    tally = re.findall(r"^ +(\d+) (.+)$", simulate("1-1000"), re.M)
    assert {what for count, what in tally if int(count) >= 20} >= {
        *("stalls", "kills", "power cuts", "full disks", "I/O errors"),
        *("lost requests", "lost replies", "late requests", "unknown outcomes"),
        *("acknowledgements", "rows ruled out", "replayed writes", "repeated posts"),
        *("deletes", "maintenance runs", "letter replays", "snapshots read"),
        *("retyped tables", "rejects read"),
    }


def test_a_restart_builds_on_nothing_that_a_kill_left_unsynced():
    tally = re.findall(r"^ +(\d+) (.+)$", simulate("1-12", "--restarts"), re.M)
    assert {what for count, what in tally if int(count) >= 24} == {
        "a post outlasts the making of its directory",
        "a key outlasts its batch",
        "a letter outlasts its batch",
        "the batch of a replayed letter stays gone",
        "the parent of a replayed letter stays gone",
        "a dropped key is not taken for written",
    }


def test_a_consumer_group_lands_each_record_once():
    tally = re.findall(r"^ +(\d+) (.+)$", simulate("1-200", "--kafka"), re.M)
    assert {what for count, what in tally if int(count) >= 20} >= {
        *("kills", "power cuts", "lost replies", "late requests", "expelled members", "rebalances"),
        *("records", "records of templates", "latest rows", "records in dead letters"),
    }


def test_nobody_starves_beside_a_steady_appender():
    tally = re.findall(r"^ +4 (.+) beside an appender$", simulate("1-4", "--rivals"), re.M)
    assert set(tally) == {"deletes", "upserts", "maintenance runs"}


def test_a_seed_replays_its_history_whatever_ran_before():
    def histories(seeds):
        return re.findall(r"(?s).*?ends with the hash \w+\n", simulate(seeds, "--history"))

    together = histories("1-30")
    assert len(set(together)) == 30
    assert histories("11-30") == together[10:]
    assert histories("23") == [together[22]]


@pytest.mark.parametrize(
    ("fault", "finding"),
    [
        ("key-check", "is doubled"),
        ("unknown-outcome", "No such file"),
        ("data-sync", "is damaged"),
        ("spool-sync", "is lost"),
        ("directory-sync", "No such file"),
    ],
)
def test_a_planted_fault_is_caught(fault, finding):
    assert finding in simulate("1-150", f"--plant={fault}", status=1)
