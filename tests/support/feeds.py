"""Writing feeds."""

import hashlib


def entry(title, guid=..., link=..., date="Tue, 02 Jan 2024 10:00:00 +0000", more=""):
    """An RSS item. Its guid and link follow from its title unless they are given; None leaves a part out."""
    guid = f"g-{title}" if guid is ... else guid
    link = f"https://example.org/{title}" if link is ... else link
    parts = {"title": title, 'guid isPermaLink="false"': guid, "link": link, "pubDate": date}
    return f"<item>{''.join(f'<{tag}>{text}</{tag.split()[0]}>' for tag, text in parts.items() if text)}{more}</item>"


def rss(*entries, head=""):
    channel = f"<channel><title>News</title>{head}{''.join(entries)}</channel>"
    return f'<?xml version="1.0" encoding="utf-8"?>\n<rss version="2.0">{channel}</rss>'


class LiveFeed:
    """A feed on a site, newest entry first, that answers conditional requests."""

    def __init__(self, site, path="/feed.xml"):
        self.url = site.url + path
        self.entries = []
        self.head = ""
        site.routes[path] = self.answer

    def grow(self, count):
        for _ in range(count):
            self.entries.insert(0, entry(f"post-{len(self.entries)}"))

    def answer(self, request):
        body = rss(*self.entries, head=self.head)
        etag = f'"{hashlib.sha1(body.encode()).hexdigest()}"'
        if request.headers["If-None-Match"] == etag:
            return 304, {}, ""
        return 200, {"ETag": etag, "Content-Type": "application/rss+xml"}, body
