import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

import overlapstats as ovs

FROZEN = Path(__file__).parent.parent / "data" / "ledger-v1.db"
NAME = "=1+1'); DROP TABLE entries; --\r\n\"é"


def start(path, body):
    code = f"import os, overlapstats as ovs\nledger = ovs.Ledger({str(path)!r}); family = ledger.family('f')\n{body}"
    return subprocess.Popen([sys.executable, "-u", "-c", code], stdout=subprocess.PIPE, text=True)


def names(path):
    with ovs.Ledger(path, create=False) as ledger:
        assert ledger.verify()
        return list(ledger.family("f").audit().to_frame()["name"])


def run_sql(path, sql):
    with closing(sqlite3.connect(path)) as db:
        db.executescript(sql)


@pytest.fixture
def path(tmp_path):
    with ovs.Ledger(tmp_path / "a b#?.db") as ledger:
        ledger.family("f").record_many({f"t{i}": i / 300 for i in range(200)} | {NAME: 1 / 3})
    return tmp_path / "a b#?.db"


def test_many_processes_create_and_write_at_once(tmp_path):
    writers = [start(tmp_path / "l.db", f"for i in range(25): family.record(f'{k}-{{i}}', 0.5)") for k in range(4)]
    assert [writer.wait() for writer in writers] == [0] * 4
    assert len(set(names(tmp_path / "l.db"))) == 100
    assert [each.name for each in tmp_path.iterdir()] == ["l.db"]


def test_a_killed_writer_loses_no_acknowledged_trial(tmp_path):
    body = "with family.trial('running'):\n for i in range(10**5): family.record(str(i), 0.5); print(i)"
    writer = start(tmp_path / "l.db", body)
    acknowledged = [writer.stdout.readline().strip() for _ in range(30)]
    writer.kill()
    acknowledged += writer.communicate()[0].split()
    assert {"running", *acknowledged} <= set(names(tmp_path / "l.db"))


@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on file size")
def test_a_full_disk_loses_no_acknowledged_trial(tmp_path):
    body = (
        "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))\n"
        "try:\n for i in range(1000): family.record(str(i), 0.5, params={'x': 'y' * 2000}); print(i)\n"
        "except OSError: print('refused')"
    )
    *acknowledged, last = start(tmp_path / "l.db", body).communicate()[0].split()
    assert (last, names(tmp_path / "l.db")) == ("refused", acknowledged)


@pytest.mark.parametrize(
    ("sql", "problem"),
    [
        ("UPDATE entries SET pvalue = 1e-9 WHERE seq = 7", "entry 7 was edited"),
        ("UPDATE entries SET details = '{}' WHERE seq = 202", "entry 202 was edited"),
        ("DELETE FROM entries WHERE seq = 7", "entry 7 was removed"),
        ("DELETE FROM entries WHERE seq > 100", "truncated"),
    ],
)
def test_verify(path, sql, problem):
    with ovs.Ledger(path) as ledger:
        head = ledger.verify().head
        ledger.family("f").record("later", 0.5)
        assert ledger.verify(head)
        run_sql(path, sql)
        assert problem in ledger.verify(head).problem


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda p: p.write_bytes(b""), "not a ledger"),
        (lambda p: p.write_bytes(b"name,pvalue\n" * 99), "not a ledger"),
        (lambda p: p.write_bytes(p.read_bytes()[:20_000]), "damaged"),
        (lambda p: p.write_bytes(p.read_bytes()[:-10]), "damaged"),
        (lambda p: p.write_bytes(p.read_bytes()[:16384] + b"\xff" * 4096 + p.read_bytes()[20480:]), "damaged"),
        (lambda p: (p.unlink(), run_sql(p, "PRAGMA journal_mode = WAL; CREATE TABLE t (x)")), "another program"),
        (lambda p: run_sql(p, "PRAGMA user_version = 2"), "newer"),
    ],
)
def test_a_bad_file_is_refused_and_untouched(path, damage, message):
    damage(path)
    before = path.read_bytes()
    with pytest.raises(ValueError, match=message):
        ovs.Ledger(path)
    assert (path.read_bytes(), list(path.parent.iterdir())) == (before, [path])


def test_reading_creates_nothing(tmp_path):
    with pytest.raises(ValueError, match="No ledger"):
        ovs.Ledger(tmp_path / "typo.db", create=False)
    assert not list(tmp_path.iterdir())


def test_the_frozen_version_1_file_opens_whole(tmp_path):
    with ovs.Ledger(shutil.copy(FROZEN, tmp_path), create=False) as ledger:
        assert ledger.verify().entries == 12
        assert ledger.verify()
        family = ledger.family("momentum", horizon=2)
        table = family.audit().to_frame()
        assert list(table["status"]) == ["complete", "corrected", "failed", "complete"]
        assert table["adjusted_pvalue"][3] == pytest.approx(0.06)
        assert list(family.scores()[0].series) == pytest.approx([step % 7 for step in range(60)])
        assert family.holdout.startswith("spent")


@pytest.mark.parametrize("ending", ["csv", "json"])
def test_export_and_import_lose_nothing(path, tmp_path, ending):
    for number, source in enumerate((path, shutil.copy(FROZEN, tmp_path))):
        with ovs.Ledger(source) as ledger, ovs.Ledger(tmp_path / f"copy{number}.db") as copy:
            file = ledger.export(tmp_path / f"export.{ending}")
            assert (copy.import_file(file), copy.import_file(file)) == (ledger.verify().entries, 0)
            assert copy.verify() == ledger.verify()
            assert ending == "json" or ',"=1+1' not in file.read_text("utf-8")
            file.write_bytes(file.read_bytes().replace(b"complete", b"failed"))
            with pytest.raises(ValueError, match="edited"):
                copy.import_file(file)


def test_a_drive_without_hard_links(tmp_path, monkeypatch):
    def refuse(*_):
        raise PermissionError

    monkeypatch.setattr("os.link", refuse)
    with ovs.Ledger(tmp_path / "l.db") as ledger:
        ledger.family("f").record("a", 0.01)
        assert ledger.verify().entries == 2
    assert [each.name for each in tmp_path.iterdir()] == ["l.db"]
