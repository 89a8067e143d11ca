"""What a commit turns into."""

import os
import random
from datetime import datetime, timedelta, timezone
from pathlib import Path

import pytest

from tests.support.repository import Repository
from tidings.errors import NotFound, UsageError
from tidings.fetching import Context
from tidings.model import Filter
from tidings.retrievers.git import Git, forges, log, mailmap, signatures
from tidings.testing import Conformance, Subject

LINES = "".join(f"line {number}\n" for number in range(30))
PIECES = [*'\n\t: {"\\é\x01-', "::", "1\t2\t", "a" * 40, ":100644 100644 a b M", " R100", " => "]


class TestLocalRepository(Conformance):
    @pytest.fixture
    def subject(self, repo):
        return Subject("git", str(repo), repo.grow)


@pytest.fixture
def varied(repo):
    """A history with every kind of change that both programs read alike."""
    repo.commit(
        "First\n\nA body\twith a tab  \n\nSigned-off-by: A <a@example.org>", {"a.txt": LINES, "logo.png": b"\0\1"}
    )
    repo.git("tag", "-a", "v1", "-m", "Version 1")
    repo.git("tag", "light")
    repo.git("checkout", "-qb", "side")
    repo.commit("Side\n\nco-authored-BY: B <b@example.org>", {"a.txt": f"top\n{LINES}", "side.txt": "side\n"})
    repo.git("checkout", "-q", "main")
    repo.commit("", {"a.txt": f"{LINES}bottom\n", ".mailmap": "Omar Reyes <omar@example.org> <old@example.org>\n"})
    repo.git("merge", "-q", "side", "-m", "Merge side")
    repo.commit(
        "Move and copy",
        {"a.txt": None, "lib/b.txt": f"top\n{LINES}bottom\n", "lib/a.txt": LINES},
        "o <old@example.org>",
    )
    (repo.path / "link").symlink_to("lib")
    (repo.path / "lib" / "a.txt").chmod(0o755)
    (repo.path / "module").mkdir()
    repo.git("update-index", "--add", "--cacheinfo", f"160000,{'1' * 40},module")
    repo.commit("Delete, and more", {"side.txt": None, "logo.png": None, "moved.png": b"\0\1", "empty": ""})
    return repo


def event_of(store, repo):
    store.add(repo)
    store.sync()
    return store.events()[-1]


def raw_commit(repo, author, committer=None, message=b"odd\n"):
    """A commit that git itself would refuse to write."""
    head = f"tree {repo.git('rev-parse', 'HEAD^{tree}')}\nparent {repo.git('rev-parse', 'HEAD')}\n"
    text = f"{head}author {author}\ncommitter {committer or author}\n\n".encode() + message
    repo.git("update-ref", "HEAD", repo.git("hash-object", "-t", "commit", "-w", "--literally", "--stdin", input=text))


def test_a_commit_becomes_an_event(store, repo):
    repo.git("remote", "add", "origin", "git@github.com:team/project.git")
    repo.commit("First", {"a.txt": LINES})
    message = "Fix the loader\n\nIt broke.\n\nCo-authored-by: Omar Reyes <omar@example.org>"
    commit = repo.commit(message, {"a.txt": None, "b.txt": LINES, "new.txt": "x\n"})
    event = event_of(store, repo)
    assert (event.type, event.title, event.time, event.branch) == (
        "GIT_COMMIT",
        "Fix the loader",
        "2024-01-01T12:00:00Z",
        "main",
    )
    assert event.content == f"{message}\n\nR a.txt → b.txt (+0 -0)\nA new.txt (+1 -0)"
    assert event.link == f"https://github.com/team/project/commit/{commit}"
    assert (event.author.username, event.author.name, event.author.email) == ("ines", "Ines Vale", "ines@example.org")
    assert [person.username for person in event.participants] == ["omar"]
    assert [artifact.name for artifact in event.artifacts] == ["b.txt", "a.txt", "new.txt"]


def test_a_merge_touches_only_what_it_changed_itself(store, varied):
    event_of(store, varied)
    (merge,) = store.events(Filter(q='"merge side"'))
    assert [artifact.name for artifact in merge.artifacts] == ["a.txt"]


def test_commits_are_on_the_default_branch_if_they_can_be(store, varied):
    varied.git("checkout", "-qb", "a-feature")
    varied.commit("Feature")
    varied.git("checkout", "-q", "main")
    event_of(store, varied)
    assert [event.branch for event in store.events()] == ["main"] * 6 + ["a-feature"]


def test_the_mailmap_joins_people_and_events_keep_the_spelling(store, varied):
    varied.commit("Mine", author="Omar Reyes <omar@example.org>")
    event_of(store, varied)
    omars = [event.author for event in store.events(Filter(person=["omar"]))]
    assert [(author.name, author.email) for author in omars] == [
        ("o", "old@example.org"),
        ("Omar Reyes", "omar@example.org"),
    ]


def test_a_later_mailmap_applies_to_the_past_and_can_be_undone(store, repo):
    repo.commit("Old", author="Night Owl <owl@old.example.net>")
    store.add(repo)
    for entries, people in (None, 2), ("# Who is who\r\n<ines@example.org> <OWL@old.example.net>\r\n", 1), ("", 2):
        repo.commit("Map", {} if entries is None else {".mailmap": entries})
        store.sync()
        assert len({event.author.person for event in store.events()}) == people


@pytest.mark.parametrize(
    ("signature", "name", "time"),
    [
        ("Just Name 1704189600 +0000", "Just Name", "2024-01-02T10:00:00Z"),
        ("Ines <ines@example.org> 1704189600 +073000", "Ines", "2024-01-02T10:00:00Z"),
        ("Ines <ines@example.org> 1704189600", "Ines", "2024-01-02T10:00:00Z"),
        ("Ines <ines@example.org>", "Ines", "1970-01-01T00:00:00Z"),
        ("Ines <> 1704189600 +0000", "Ines", "2024-01-02T10:00:00Z"),
        ("<ines@example.org> 1704189600 +0000", None, "2024-01-02T10:00:00Z"),
        ("Ines <ines@example.org> 0 -0500", "Ines", "1970-01-01T00:00:00Z"),
        pytest.param(f"I{' ' * 9999}V", f"I{' ' * 9999}V", "1970-01-01T00:00:00Z", id="spaces"),
        ("Ines <ines@example.org> -86400 +0000", "Ines", "1969-12-31T00:00:00Z"),
        ("Ines <ines@example.org> 99999999999999 +0000", "Ines", "9999-12-30T00:00:00Z"),
    ],
)
def test_an_odd_signature_keeps_what_it_has(store, repo, signature, name, time):
    repo.commit("First")
    raw_commit(repo, signature)
    event_of(store, repo)
    (event,) = store.events(Filter(q="odd"))
    assert (event.author.name, event.time) == (name, time)


@pytest.mark.parametrize("seed", range(4))
def test_no_message_or_file_name_can_confuse_the_reading(repo, seed):
    rng = random.Random(seed)
    written = []
    for _ in range(12):
        names = {"".join(rng.choices(PIECES, k=rng.randint(1, 4))) for _ in range(rng.randint(0, 3))}
        message = f"<{''.join(rng.choices(PIECES, k=8))}>"
        repo.commit(message, {name: f"{rng.random()}\n" for name in names})
        written.append((message, names))
    backend = Git(repo)
    for item, (message, names) in zip(backend.fetch(), written, strict=True):
        (event,) = backend.events(item, None)
        assert {artifact.name for artifact in event.artifacts} == names
        assert event.content.replace(" ", "").startswith(message.replace(" ", ""))


def test_the_users_config_changes_nothing(varied, tmp_path, monkeypatch):
    expected = [item.data for item in Git(varied).fetch()]
    (tmp_path / "mailmap").write_text("Wrong <wrong@example.org> <ines@example.org>\n")
    (tmp_path / "attributes").write_text("* -diff\n")
    config = (
        f"[core]\nabbrev=20\nattributesFile={tmp_path}/attributes\n[mailmap]\nfile={tmp_path}/mailmap\n[color]\nui=always\n"
        "[log]\ndate=iso\nshowRoot=false\nshowSignature=true\n[diff]\nrenameLimit=1\nalgorithm=patience\n"
        "[i18n]\nlogOutputEncoding=utf-16\n"
    )
    (tmp_path / ".gitconfig").write_text(config)
    varied.git("replace", "--graft", "HEAD")
    with (varied.path / ".git" / "config").open("a") as local:
        local.write(config)
    for name, value in {
        "HOME": tmp_path,
        "GIT_CONFIG_GLOBAL": tmp_path / ".gitconfig",
        "GIT_DIR": tmp_path,
        "TZ": "Asia/Tokyo",
    }.items():
        monkeypatch.setenv(name, str(value))
    assert [item.data for item in Git(varied).fetch()] == expected


def test_the_repository_is_never_written_to(store, varied):
    def state():
        return {path: path.stat().st_mtime_ns for path in (varied.path, *varied.path.rglob("*"))}

    before = state()
    event_of(store, varied)
    list(Git(varied, varied.path).fetch())
    assert state() == before


def test_work_trees_bare_clones_and_detached_checkouts_are_read(varied, tmp_path):
    varied.git("worktree", "add", "-q", "--detach", tmp_path / "tree")
    varied.git("clone", "-q", "--bare", ".", tmp_path / "bare")
    varied.git("clone", "-q", ".", tmp_path / "detached")
    detached = Repository(tmp_path / "detached")
    detached.git("checkout", "-q", "--detach")
    detached.git("branch", "-D", "main")
    for path in "tree", "bare", "detached", "project/.git":
        assert len(list(Git(tmp_path / path).fetch())) == 6


def test_a_clone_without_contents_is_read_without_line_counts(varied, tmp_path):
    varied.git("config", "uploadpack.allowFilter", "true")
    varied.git("clone", "-q", "--bare", "--filter=blob:none", f"file://{varied}", tmp_path / "partial")
    items = list(Git(tmp_path / "partial").fetch())
    assert len(items) == 6
    assert [(file["file"], file.get("added")) for file in items[0].data["files"]] == [
        ("a.txt", None),
        ("logo.png", None),
    ]


def test_a_tag_on_a_file_does_no_harm(store, repo):
    repo.commit("First", {"key.txt": "key"})
    repo.git("tag", "-a", "key", "-m", "A key", "HEAD:key.txt")
    event_of(store, repo)
    repo.git("tag", "-f", "key", "HEAD^{tree}")
    repo.commit("Second")
    assert store.sync().events == 1


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a folder away")
def test_another_users_repository_is_read(varied):
    for path in varied.path, varied.path / ".git":
        os.chown(path, 12345, 12345)
    assert len(list(Git(varied).fetch())) == 6


def test_a_folder_inside_a_repository_is_not_taken_for_it(varied):
    with pytest.raises(NotFound, match="lies inside"):
        list(Git(varied.path / "lib").fetch())


def test_commits_outside_the_dates_are_not_read(varied, monkeypatch):
    asked, commits = [], log.Log.commits
    monkeypatch.setattr(log.Log, "commits", lambda self, ids: asked.extend(ids) or commits(self, ids))
    assert [item.key for item in Git(varied).fetch(from_date="2024-01-01T14:00Z")] == asked
    assert len(asked) == 2


def test_dates_and_branches_narrow_a_fetch(varied):
    def messages(**options):
        return [item.data.get("message", "")[:4] for item in Git(varied).fetch(**options)]

    assert messages(branches=["side"]) == ["Firs", "Side"]
    assert messages(from_date="2024-01-01T14:00Z") == ["Move", "Dele"]
    assert messages(to_date="2024-01-01T12:00Z") == ["Firs", "Side"]
    with pytest.raises(NotFound, match="no branch sdie"):
        messages(branches=["main", "sdie"])


def test_latest_items_gives_what_the_last_whole_fetch_did_not(repo):
    repo.commit("First")
    list(Git(repo).fetch())
    second, third = repo.commit("Second"), repo.commit("Third")
    next(Git(repo).fetch(latest_items=True))  # interrupted
    assert [item.key for item in Git(repo).fetch(latest_items=True)] == [second, third]
    assert list(Git(repo).fetch(latest_items=True)) == []
    assert [item.key for item in Git(repo).fetch(recovery=second)] == [second, third]
    with pytest.raises(UsageError, match="exclude each other"):
        Git(repo, latest_items=True, no_update=True)


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="it stands for a full disk")
def test_latest_items_gives_again_what_could_not_be_written(repo):
    commit, command = repo.commit("First"), Git.command(Git)
    with pytest.raises(OSError, match="No space left"):
        command.run(command.setup_cmd_parser().parse_args([str(repo), "--latest-items", "-o", "/dev/full"]), Context())
    assert [item.key for item in Git(repo).fetch(latest_items=True)] == [commit]


def assert_a_saved_log_agrees(repo, path):
    flags = (
        "--raw --numstat --pretty=fuller --decorate=full --parents --reverse --topo-order -M -C -c --branches --tags"
    )
    path.write_text(repo.git("log", *flags.split()))
    saved, read = (list(Git(repo, **options).fetch()) for options in ({"git_log": path}, {}))
    assert [item | {"timestamp": 0} for item in saved] == [item | {"timestamp": 0} for item in read]


def test_a_saved_log_reads_like_the_repository(varied, tmp_path):
    varied.commit("Odd names", {'say "año".txt': "x", "in => out.txt": "y"})
    assert_a_saved_log_agrees(varied, tmp_path / "log")


@pytest.mark.parametrize("seed", range(4))
def test_any_renames_copies_and_merges_read_as_in_gits_plain_log(repo, tmp_path, monkeypatch, seed):
    rng = random.Random(seed)
    monkeypatch.setattr(log, "SHARD_COMMITS", (4, 12))
    monkeypatch.setattr(log, "SHARD_BYTES", 4000)
    names = [folder + name for folder in ("", "lib/", "lib/é ") for name in ("a", "b.txt", 'c "d"', "e\tR100")]
    contents = [LINES, f"{LINES}end\n", f"top\n{LINES}", LINES.upper(), f"{LINES.upper()}end\n", "\0", "x\n", ""]
    script = ""
    for number in range(1, 31):
        script += f"commit refs/heads/b{number}\nmark :{number}\ncommitter A <a@example.org> {number} +0000\ndata 0\n"
        parents = rng.sample(range(1, number), min(rng.choice([1, 1, 2, 3]), number - 1))
        script += "".join(f"{'merge' if place else 'from'} :{each}\n" for place, each in enumerate(parents))
        for name in rng.sample(names, 5):
            mode, content = rng.choice(["644", "644", "755"]), rng.choice(contents)
            script += rng.choice([f"D {name}\n", f"M {mode} inline {name}\ndata {len(content)}\n{content}\n"])
    repo.git("fast-import", "--quiet", input=script.encode())
    assert_a_saved_log_agrees(repo, tmp_path / "log")


def test_dates_are_spelled_in_their_own_zone():
    rng = random.Random(1)
    for _ in range(300):
        seconds, zone = rng.randrange(1 << 33), timezone(timedelta(minutes=rng.randint(-1000, 1000)))
        local = datetime.fromtimestamp(seconds, zone)
        signature = signatures.find(f"tree 1\nauthor A B <a@example.org> {seconds} {local:%z}", "author")
        assert str(signature) == "A B <a@example.org>"
        assert signatures.spelled_out(signature.date) == (seconds, f"{local:%a %b} {local.day} {local:%T %Y %z}")


def test_any_mailmap_joins_the_addresses_that_git_does(repo):
    rng = random.Random(1)
    forms = ["{}<new{n}>{}<old{n}>{}", "#{}<new{n}>{}<old{n}>", "{}<old{n}>{}", "{}<new{n}>{}<old{n}", "{}<>{}<old{n}>"]
    words = ["", " ", " Ana Peña ", "\tO'Neil #2\t", "\r"]
    lines = [rng.choice(forms).format(*rng.choices(words, k=3), n=number) for number in range(200)]
    repo.commit("Map", {".mailmap": "\n".join(lines)})
    aliases = {alias.email: alias for alias in mailmap.parse((repo.path / ".mailmap").read_bytes())}
    asked = [f"{aliases[old].name if old in aliases else ''} <{old}>" for old in map("old{}".format, range(200))]
    found = [line.rpartition("<")[2][:-1] for line in repo.git("check-mailmap", *asked).split("\n")]
    assert [each for each in found if each.startswith("new")] == [alias.proper_email for alias in aliases.values()]
    assert aliases


@pytest.mark.parametrize(
    ("url", "page"),
    [
        ("https://github.com/team/project.git", "https://github.com/team/project/commit/{commit}"),
        ("https://ines:secret@github.com/team/project/", "https://github.com/team/project/commit/{commit}"),
        ("ssh://git@gitlab.example.org:2222/a/b/c.git", "https://gitlab.example.org/a/b/c/-/commit/{commit}"),
        ("git@bitbucket.org:team/project.git", "https://bitbucket.org/team/project/commits/{commit}"),
        ("http://gitea.example.org:3000/a/b", "http://gitea.example.org:3000/a/b/commit/{commit}"),
        ("https://example.org/project.git", None),
        ("/srv/github/project", None),
    ],
)
def test_links_to_forges(url, page):
    assert forges.commit_page(url) == page


@pytest.mark.parametrize(
    "flags",
    [(), ("--branches", "side", "--tag", "mine"), ("--from-date", "2024-01-01 12:00", "--to-date", "2024-01-01 14:00")],
)
def test_fetch_agrees_with_perceval(varied, tidings, perceval, flags):
    ours, theirs = tidings.lines("fetch", "git", varied, "--json-line", *flags), perceval("git", varied, *flags)
    blank = {"timestamp": None, "perceval_version": None}
    assert [item | blank for item in ours] == [item | blank for item in theirs]
    assert ours
