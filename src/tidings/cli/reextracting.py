"""Running today's rules on the stored originals. This joins the retriever to the store."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

from tidings.errors import TidingsError
from tidings.fetching.parallel import CORES, in_order
from tidings.jobs.rewriting import Rewriter
from tidings.jobs.source_lock import lock_source
from tidings.model import Item, Source
from tidings.retrievers.documents import Documents, extraction, keeping
from tidings.retrievers.documents.versions import record_of
from tidings.store import Store, documents, memory, sources
from tidings.store.documents import Document


def reextract(store: Store, wanted: Sequence[Document], unchanged_too: bool) -> Iterator[str | None]:
    """Yields None for each document that was read again, and the reason for each that had to stay as it was."""
    with store.reading() as db:
        every = sources.all_sources(db)
    for source in every:
        if own := [each for each in wanted if each.source == source.name]:
            yield from _of_source(store, source, own, unchanged_too)


def _of_source(store: Store, source: Source, wanted: Sequence[Document], unchanged_too: bool) -> Iterator[str | None]:
    extraction.require_libraries()
    backend = Documents(**source.options)
    rulebook = backend.rulebook()

    def read_again(listed: Document) -> tuple[Document, list[Item]] | str | None:
        def recall(name: str) -> bytes | None:
            with store.reading() as db:
                return memory.get(db, listed.source_id, name)

        with store.reading() as db:
            document = documents.by_ids(db, [listed.id])[listed.id]  # a poll may have added a version since
            stored = list(documents.versions(db, document))
        records = list(map(record_of, stored))
        try:
            (entry,) = rulebook.matching(records[-1].download.rule)
            if unchanged_too or any(record.fingerprint != entry.fingerprint for record in records):
                return document, list(keeping.read_again(backend, entry, stored, recall))
        except TidingsError as error:
            return f"{records[-1].download.requested_url} stays as it was: {error}"
        return None

    with lock_source(store, source.name) as lease, ThreadPoolExecutor(CORES + 1) as pool:
        rewriter = Rewriter(store, lease, backend)
        for result in in_order(read_again, wanted, pool):
            if isinstance(result, tuple):
                rewriter.replace_versions(*result)
                yield None
            elif result:
                yield result
