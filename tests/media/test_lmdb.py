import multiprocessing
import pickle

import lmdb
import pytest

from calotype.errors import CalotypeError
from calotype.media.files.lmdb import Database

ENTRIES = {"length": b"2", "字_4E00": bytes(range(256)) * 100}


@pytest.fixture
def folder(tmp_path):
    with lmdb.open(str(tmp_path), lock=False) as environment, environment.begin(write=True) as transaction:
        for key, value in ENTRIES.items():
            transaction.put(key.encode(), value)
    return tmp_path


def test_any_number_of_readers_and_nothing_written(folder):
    first = Database(folder)
    assert first.keys() == list(ENTRIES)
    for database in (first, Database(folder / "data.mdb"), pickle.loads(pickle.dumps(first))):
        assert {key: database.get(key) for key in ENTRIES} == ENTRIES
    assert [first.get(key) for key in ("gone", "", "x" * 600)] == [None] * 3
    assert [path.name for path in folder.iterdir()] == ["data.mdb"]


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
def test_a_forked_worker_reads_on_and_can_open_it_again(folder):
    def work():
        assert inherited.pop().get("length") == b"2"
        assert Database(folder).get("length") == b"2"

    inherited = [Database(folder)]
    inherited[0].keys()
    worker = multiprocessing.get_context("fork").Process(target=work)
    worker.start()
    worker.join()
    assert worker.exitcode == 0 and inherited[0].get("length") == b"2"


@pytest.mark.parametrize("kept", [0, 100, 5000, 9000, -4096])
def test_a_cut_off_file_is_refused(folder, kept):
    (folder / "data.mdb").write_bytes((folder / "data.mdb").read_bytes()[:kept])
    with pytest.raises(CalotypeError, match=r"damaged|cut off"):
        Database(folder).get("字_4E00")


def test_a_page_that_leads_past_the_end_is_refused(folder):
    content = bytearray((folder / "data.mdb").read_bytes())
    value_size_at = content.index(b"length") - 8
    content[value_size_at : value_size_at + 4] = b"\xff\xff\xff\0"
    (folder / "data.mdb").write_bytes(content)
    with pytest.raises(CalotypeError, match="damaged"):
        Database(folder).get("length")


def test_a_folder_without_a_database(tmp_path):
    with pytest.raises(CalotypeError, match=r"holds data\.mdb"):
        Database(tmp_path).keys()
