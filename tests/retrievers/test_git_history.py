"""Following a history as it grows and is rewritten."""

import random
import shutil

import pytest

from tests.support.repository import Repository
from tidings.jobs.batch import Batch
from tidings.model import Filter
from tidings.retrievers.git import Git, log
from tidings.store import events
from tidings.testing import Pipeline


@pytest.fixture
def polled(store, repo):
    repo.commit("first")
    store.add(repo)
    store.sync()

    def titles(**how):
        store.sync(**how)
        return [event.title for event in store.events()]

    return titles


def prune(repo):
    repo.git("reflog", "expire", "--expire=now", "--all")
    repo.git("gc", "-q", "--prune=now")


@pytest.mark.parametrize("pruned", [False, True])
@pytest.mark.parametrize("full", [False, True])
def test_a_force_push_withdraws_events_and_keeps_items(store, repo, polled, pruned, full):
    repo.commit("draft 1"), repo.commit("draft 2")
    polled()
    seen = store.head()
    repo.git("reset", "-q", "--hard", "HEAD~2")
    repo.commit("final")
    if pruned:
        prune(repo)
    assert polled(full=full) == ["first", "final"]
    assert len(store.items()) == 4
    with store.reading() as db:
        news = events.following(db, Filter(), seen, 100).events
    assert sorted((event.title, event.withdrawn) for event in news) == [
        ("draft 1", True),
        ("draft 2", True),
        ("final", False),
    ]


def test_a_commit_that_comes_back_stands_again(store, repo, polled):
    draft = repo.commit("draft")
    polled()
    ids = [event.id for event in store.events()]
    repo.git("reset", "-q", "--hard", "HEAD~1")
    assert polled() == ["first"]
    repo.git("reset", "-q", "--hard", draft)
    polled()
    assert [event.id for event in store.events()] == ids
    assert len(store.items(all_versions=True)) == 2


def test_deleting_a_branch_withdraws_nothing(repo, polled):
    repo.git("checkout", "-qb", "side")
    repo.commit("aside")
    polled()
    repo.git("checkout", "-q", "main")
    repo.git("branch", "-qD", "side")
    prune(repo)
    assert polled() == polled(full=True) == ["first", "aside"]


def test_a_rewritten_commit_that_a_tag_still_holds_stays(repo, polled):
    repo.commit("tagged")
    repo.git("tag", "v1")
    polled()
    repo.git("reset", "-q", "--hard", "HEAD~1")
    assert polled() == ["first", "tagged"]


def test_a_poll_reads_only_what_is_new(store, repo, polled):
    repo.grow(30)
    polled()
    repo.git("branch", "another", "HEAD~5")
    assert store.sync().read == 0
    repo.grow(1)
    assert store.sync().read == 1


def test_wider_options_take_in_what_was_passed_over(store, repo):
    repo.commit("old"), repo.commit("new")
    store.add(repo, from_date="2024-01-01T11:30Z")
    assert store.sync().events == 1
    store.add(repo, from_date="")
    assert store.sync().events == 1


def test_a_shallow_clone_can_be_deepened_and_cut_again(store, repo, tmp_path):
    for name in "abc":
        repo.commit(name, {name: name})
    repo.git("clone", "-q", "--depth=1", f"file://{repo}", tmp_path / "clone")
    clone = Repository(tmp_path / "clone")
    store.add(clone)
    assert store.sync().events == 1
    clone.git("fetch", "-q", "--unshallow")
    store.sync()
    expected = [(name, [name]) for name in "abc"]
    assert [(event.title, [each.name for each in event.artifacts]) for event in store.events()] == expected
    clone.git("fetch", "-q", "--depth=1")
    store.sync()
    assert [(event.title, [each.name for each in event.artifacts]) for event in store.events()] == expected


def test_fetching_past_a_shallow_clones_end_is_no_force_push(store, repo, tmp_path):
    repo.commit("a")
    repo.git("clone", "-q", "--depth=1", f"file://{repo}", tmp_path / "clone")
    clone = Repository(tmp_path / "clone")
    store.add(clone)
    repo.commit("b"), repo.commit("c")
    for step in ("fetch", "-q", "--depth=1"), ("reset", "-q", "--hard", "origin/main"):
        clone.git(*step)
        store.sync()
    assert [event.title for event in store.events()] == ["a", "c"]


def test_one_of_the_chosen_branches_may_be_deleted(store, repo):
    repo.commit("first")
    repo.git("branch", "dev")
    store.add(repo, branches="main,dev")
    store.sync()
    repo.git("branch", "-qD", "dev")
    assert [store.poll(full=full).status for full in (False, True, False)] == ["finished"] * 3
    store.add(repo, branches="main,dve")
    assert "no branch dve" in store.poll().message


def test_a_dangling_ref_costs_no_other(repo, polled):
    (repo.path / ".git" / "refs" / "heads" / "dangling").write_text("1" * 40 + "\n")
    repo.commit("second")
    assert polled() == ["first", "second"]


def test_a_repository_that_vanishes_fails_and_withdraws_nothing(store, repo, polled):
    shutil.rmtree(repo.path)
    assert "does not exist" in store.poll().message
    assert len(store.events()) == 1


class Killed(BaseException):
    pass


@pytest.mark.parametrize("seed", range(10))
def test_any_mix_of_pushes_rewrites_and_kills_ends_like_one_fresh_read(store, repo, tmp_path, monkeypatch, seed):
    rng, add = random.Random(seed), Batch.add
    monkeypatch.setattr(log, "SHARD_COMMITS", (2, 3))
    monkeypatch.setattr(Git, "checkpoint_commits", 2)
    repo.commit("first")
    for branch in "one", "two":
        repo.git("branch", branch)
    store.add(repo)

    def add_or_die(batch, step):
        add(batch, step)
        if rng.random() < 0.5:
            batch.commit()
        if rng.random() < 0.15:
            raise Killed

    for turn in range(12):
        repo.git("checkout", "-q", rng.choice(["main", "one", "two"]))
        if rng.random() < 0.4:
            repo.git("reset", "-q", "--hard", rng.choice(repo.git("rev-list", "--all", "--reflog").split()))
        if rng.random() < 0.3:
            repo.git("merge", "-q", "--no-ff", "-m", f"merge {turn}", rng.choice(["main", "one", "two"]))
        for number in range(rng.randint(0, 4)):
            repo.commit(f"change {turn}.{number}")
        if rng.random() < 0.2:
            prune(repo)
        with monkeypatch.context() as patch:
            patch.setattr(Batch, "add", add_or_die)
            try:
                store.sync()
            except Killed:
                continue
    store.sync()
    with Pipeline(tmp_path / "fresh") as fresh:
        fresh.add(repo)
        fresh.sync()
        assert sorted(event.id for event in store.events()) == sorted(event.id for event in fresh.events())
