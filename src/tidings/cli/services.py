"""The settings that name other servers, which several commands take."""

from pathlib import Path

import click

from tidings.cli.common import secret, setting, together
lazy from tidings.jobs.cluster import Cluster
lazy from tidings.outputs.index import SearchEngine, read_overrides

redis_option = setting("--redis", metavar="URL", type=secret, help="Hand jobs to `tidings worker` through this Redis.")

_A_FILE = click.Path(exists=True, dir_okay=False)
index_options = together(
    setting("--es-index", metavar="URL", type=secret, help="An index in OpenSearch or Elasticsearch."),
    setting("--es-mapping", metavar="FILE", type=_A_FILE, help="Mappings for it, over the built-in ones."),
    setting("--es-ca-file", metavar="FILE", type=_A_FILE, help="The certificates to trust for it."),
    setting("--es-api-key", metavar="KEY", type=secret, help="Sign in to it with this, as env:NAME or file:PATH."),
)


def cluster(redis: str | None) -> Cluster | None:
    return Cluster(redis) if redis else None


def search_engine(
    es_index: str | None, es_mapping: str | None, es_ca_file: str | None, es_api_key: str | None
) -> SearchEngine | None:
    if not es_index:
        return None
    return SearchEngine(es_index, read_overrides(Path(es_mapping)) if es_mapping else {}, es_ca_file, es_api_key)
