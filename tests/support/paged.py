"""A retriever for a service with pages, written as a plug-in would be, and that service."""

import json
from typing import Annotated

from tidings.fetching import Backend, WebOptions, about
from tidings.fetching.client import Client
from tidings.model import Checkpoint, Event


class PagedOptions(WebOptions, frozen=True):
    url: Annotated[str, about("The service's address")]
    page_size: Annotated[int, about("Posts in a request", above=0)] = 100


class LastPost(Checkpoint, frozen=True):
    id: int


class Paged(Backend[PagedOptions, LastPost]):
    """The posts of a test service."""

    categories = ("post",)
    classified = ("readers.email",)

    def poll(self, checkpoint):
        client = Client(self.origin, self.options, self.context)
        page = f"/posts?after={checkpoint.id if checkpoint else 0}&size={self.options.page_size}"
        while page:
            reply = client.get(page)
            posts, page = client.json(reply), client.next_page(reply)
            yield from map(self.item, posts)
            if posts:
                yield LastPost(posts[-1]["id"])

    def events(self, item, previous):
        yield Event(type="POST", title=item.data["title"], time=item["updated_on"])

    @staticmethod
    def metadata_id(data):
        return str(data["id"])

    @staticmethod
    def metadata_updated_on(data):
        return data["time"]


class Service:
    def __init__(self, site):
        self.url = site.url
        self.count = 0
        site.routes["/posts"] = self.answer

    def grow(self, count):
        self.count += count

    def answer(self, request):
        after, size = int(request.query["after"]), int(request.query["size"])
        numbers = range(after + 1, min(after + size, self.count) + 1)
        posts = [
            {"id": number, "title": f"Post {number}", "time": 86400.0 * number, "readers": [{"email": "a@example.org"}]}
            for number in numbers
        ]
        link = {"Link": f'</posts?after={after + size}&size={size}>; rel="next"'} if after + size < self.count else {}
        return 200, link, json.dumps(posts)
