"""Keeping OpenSearch or Elasticsearch equal to the store."""

from tidings.outputs.index.engine import KINDS, SearchEngine
from tidings.outputs.index.mappings import read_overrides
from tidings.outputs.index.writer import IndexWriter, reindex

__all__ = ["KINDS", "IndexWriter", "SearchEngine", "read_overrides", "reindex"]
