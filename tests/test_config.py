from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.scripted import happening
from tidings.api import Tidings
from tidings.config import Config, read_config
from tidings.errors import UsageError


def test_paths_start_at_the_files_own_folder(tmp_path):
    (path := tmp_path / "team.toml").write_text('allow-path = "src"\nRedis = "file:redis.txt"\nwebhook = "env:HOOK"')
    config = read_config(path)
    assert config.allow_path == [str(tmp_path / "src")]
    assert (config.redis, config.webhook) == (f"file:{tmp_path / 'redis.txt'}", "env:HOOK")


@pytest.mark.parametrize(
    ("text", "cause"),
    [("Prot = 1", "did you mean port"), ("port = true", r"\$\.port"), ("port = " + "[" * 5000, "not TOML")],
    ids=["slip", "type", "nesting"],
)
def test_a_mistake_is_named(tmp_path, text, cause):
    (path := tmp_path / "team.toml").write_text(text)
    with pytest.raises(UsageError, match=cause):
        read_config(path)


def test_a_file_saved_on_windows_reads_the_same(tmp_path):
    (path := tmp_path / "team.toml").write_bytes('\ufeffPORT = "81"\r\n[[Sources]]\r\nurl = "é"\r\n'.encode())
    assert read_config(path) == Config(port=81, source=[{"url": "é"}])


@given(
    st.dictionaries(
        st.sampled_from([*Config.__struct_fields__, "Sources", "allow-paths", "other"]),
        st.sampled_from(["1", '"file:~/x"', '"x"', "true", "[]", '["a"]', "{}", "[{}]"]),
        max_size=3,
    )
)
def test_any_settings_are_read_or_clearly_refused(tmp_path, settings):
    (path := tmp_path / "team.toml").write_text("\n".join(f"{key} = {value}" for key, value in settings.items()))
    with suppress(UsageError):
        assert all(Path(each).is_absolute() for each in read_config(path).allow_path)


def test_python_reads_the_database_that_the_config_names(store, publish, tmp_path, monkeypatch):
    publish("notes", happening("Moved"))
    (folder := tmp_path / "elsewhere").mkdir()
    (folder / "tidings.toml").write_text('database = "env:STORE"')
    monkeypatch.setenv("STORE", f"sqlite:///{store.path}")
    with Tidings(folder) as tidings:
        assert [event.title for event in tidings.events()] == ["Moved"]
