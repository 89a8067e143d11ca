from tests.support.scripted import happening
from tidings import people
from tidings.model import Identity


def identity(text):
    """From `Name <address>`, `Name` or `realm:login`."""
    if ":" in text:
        realm, login = text.split(":")
        return Identity(realm, username=login)
    name, _, address = text.removesuffix(">").partition("<")
    return Identity("git", name.strip() or None, address or None)


class Crowd:
    """Authors who each write an event, and the people that they come out as."""

    def __init__(self, store, script):
        self.store, self.script, self.written = store, script, []

    def arrive(self, *authors):
        for each in authors:
            author = identity(each) if isinstance(each, str) else each
            self.written.append(happening(str(len(self.written)), author=author, time=len(self.written)))
        self.script(lambda backend, _: (backend.thing(event.title, event) for event in self.written))
        self.store.sync()
        return self.groups()

    def authors(self):
        return [event.author for event in self.store.events()]

    def usernames(self):
        return [author.username for author in self.authors()]

    def groups(self):
        """For each event, the number of the first by the same person."""
        ids = [author.person for author in self.authors()]
        assert len(set(ids)) == len(set(self.usernames()))
        return [ids.index(person) for person in ids]

    def person(self, number):
        with self.store.reading() as db:
            return people.find(db, self.authors()[number].person)

    def member(self, number):
        author = self.written[number].author
        spelled = author.name, author.email, author.username
        return next(
            each for each in self.person(number).identities if (each.name, each.email, each.username) == spelled
        )

    def suggested(self):
        with self.store.reading() as db:
            return [{each.first.username, each.second.username} for each in people.suggestions(db)]
