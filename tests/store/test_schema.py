import sqlite3
from contextlib import closing

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from tidings.errors import StoreError
from tidings.store import Store, tables


def test_the_migrations_arrive_at_the_tables(any_store):
    def is_ours(name, kind, _):
        return not (kind == "table" and name.startswith("event_search"))

    with any_store.reading() as db:
        migrated = MigrationContext.configure(db, opts={"include_name": is_ours})
        assert migrated.get_current_revision() == tables.REVISION
        assert compare_metadata(migrated, tables.metadata) == []


def test_a_store_from_a_later_version_is_left_alone(store):
    with closing(sqlite3.connect(store.path)) as db, db:
        db.execute("UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(StoreError, match="later Tidings"):
        Store(store.folder)


def test_a_file_that_is_no_store_is_left_alone(tmp_path):
    (tmp_path / "tidings.db").write_text("notes " * 100)
    with pytest.raises(StoreError, match="not a database"):
        Store(tmp_path)
    assert (tmp_path / "tidings.db").read_text() == "notes " * 100


@pytest.mark.parametrize("database", ["sqlite", "postgresql"], indirect=True)
def test_processes_may_make_the_store_at_the_same_moment(tidings, database, tmp_path):
    racing = [tidings.start("sources", "--data", tmp_path / str(n if database else 0)) for n in range(4)]
    assert [process.wait() for process in racing] == [0] * 4


def test_the_data_folder_is_private(tmp_path):
    (tmp_path / "open").mkdir(mode=0o755)
    with Store(tmp_path / "open") as store:
        store.vault.seal("secret")
        assert [path.stat().st_mode & 0o077 for path in (store.folder, store.path, store.folder / "secret.key")] == [
            0
        ] * 3
