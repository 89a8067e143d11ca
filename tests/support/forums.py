"""Stand-ins for Discourse and Stack Exchange, which page, limit and fail as those document."""

import gzip
import json
from datetime import UTC, datetime
from itertools import count
from urllib.parse import parse_qs, urlsplit

START = 1_700_000_000


class Discourse:
    KEY = "k3y-of-the-forum"

    def __init__(self, site, page_size=100):
        self.url, self.page_size, self.topics = site.url, page_size, {}
        self._ids, self._clock = count(1), count(START, 60)
        site.routes["*"] = self._answer

    def grow(self, more, posts=2):
        for _ in range(more):
            number = next(self._ids)
            self.topics[number] = {
                "id": number,
                "title": f"Topic {number}",
                "category_id": 5,
                "pinned": False,
                "posts": [],
            }
            for _ in range(posts):
                self.reply(number)
        return number

    def reply(self, number, text="Hello", bump=True, **fields):
        topic, now = self.topics[number], datetime.fromtimestamp(next(self._clock), UTC).isoformat()
        post = {"id": next(self._ids), "post_number": len(topic["posts"]) + 1, "post_type": 1, "created_at": now}
        topic["posts"].append(post | {"username": "ines", "name": "Ines Vale", "cooked": f"<p>{text}</p>"} | fields)
        topic.setdefault("created_at", now)
        topic |= {"last_posted_at": now} | ({"bumped_at": now} if bump else {})

    def _answer(self, request):
        if request.headers.get("Api-Key", self.KEY) != self.KEY:
            return 403, {}, {"errors": ["The API username or key is invalid."], "error_type": "invalid_access"}
        match request.path.removesuffix(".json").strip("/").split("/"):
            case ["latest"]:
                return self._listing(request, list(self.topics.values()))
            case ["c", _, category, "l", "latest"]:
                return self._listing(
                    request, [each for each in self.topics.values() if each["category_id"] == int(category)]
                )
            case ["t", number] if topic := self.topics.get(int(number)):
                ids = [post["id"] for post in topic["posts"]]
                page = min(int(request.query.get("page", 1)), (len(ids) + 19) // 20)
                stream = {"posts": topic["posts"][20 * page - 20 : 20 * page]} | (
                    {} if topic.get("huge") else {"stream": ids}
                )
                return self._summary(topic) | {"chunk_size": 20, "post_stream": stream}
            case ["t", number, "posts"]:
                wanted = set(map(int, parse_qs(urlsplit(request.target).query)["post_ids[]"][:20]))
                return {
                    "post_stream": {
                        "posts": [post for post in self.topics[int(number)]["posts"] if post["id"] in wanted]
                    }
                }
            case ["posts", number]:
                return next(
                    post for topic in self.topics.values() for post in topic["posts"] if post["id"] == int(number)
                )
        return 404, {}, {"errors": ["The requested URL or resource could not be found."], "error_type": "not_found"}

    def _listing(self, request, topics):
        size, page = min(int(request.query.get("per_page", 30)), self.page_size), int(request.query.get("page", 0))
        topics.sort(key=lambda topic: (topic["pinned"], topic["bumped_at"]), reverse=True)
        more = {"more_topics_url": f"/latest?page={page + 1}"} if len(topics) > size * (page + 1) else {}
        return {
            "topic_list": {"per_page": size, "topics": list(map(self._summary, topics[size * page :][:size]))} | more
        }

    @staticmethod
    def _summary(topic):
        return {name: value for name, value in topic.items() if name != "posts"} | {"posts_count": len(topic["posts"])}


class StackExchange:
    KEY = "k3y-of-the-app(("

    def __init__(self, site, start=START):
        self.url, self.questions, self.extras, self._filters = site.url, {}, {}, {}
        self._ids, self._clock = count(1), count(start, 60)
        site.routes["*"] = self._answer

    def grow(self, more):
        for _ in range(more):
            number, post = next(self._ids), self._post("Why &quot;this&quot;?")
            link = f"https://stackoverflow.com/questions/{number}/why"
            question = {"question_id": number, "title": f"Q&amp;A {number}", "tags": ["flask"], "link": link}
            self.questions[number] = post | question | {"last_activity_date": post["creation_date"]}
        return number

    def answer(self, number, text="Because."):
        answer = self._post(text) | {"answer_id": next(self._ids)}
        self.questions[number].setdefault("answers", []).append(answer)
        self.questions[number]["last_activity_date"] = answer["creation_date"]
        return answer

    def comment(self, post, text="Thanks."):
        """This is no activity."""
        post.setdefault("comments", []).append(self._post(text) | {"comment_id": next(self._ids)})

    def _post(self, text):
        owner = {"user_id": 7, "display_name": "In&#233;s", "user_type": "registered"}
        return {"creation_date": next(self._clock), "body_markdown": text, "owner": owner}

    @staticmethod
    def error(number, name, message):
        return 400, {}, {"error_id": number, "error_name": name, "error_message": message}

    def _answer(self, request):
        query, (_, _, method, *ids) = request.query, request.path.split("/")
        if query.get("key", self.KEY) != self.KEY:
            return self.error(400, "bad_parameter", "`key` doesn't match a known application")
        if method == "filters":
            self._filters[name := f"!{len(self._filters)}"] = set(query["include"].split(";"))
            return {"items": [{"filter": name}], "has_more": False}
        size, page = int(query.get("pagesize", 30)), int(query.get("page", 1))
        if size > 100 or query.get("site") not in ("stackoverflow.com", "stackoverflow"):
            return self.error(400, "bad_parameter", "pagesize" if size > 100 else "No site found for name")
        if ids:
            found = [self.questions[each] for each in map(int, ids[0].split(";")) if each in self.questions]
        else:
            tags = set(filter(None, query.get("tagged", "").split(";")))
            found = [
                q
                for q in self.questions.values()
                if tags <= {*q["tags"]} and q["last_activity_date"] >= int(query["min"])
            ]
        found.sort(key=lambda question: question["last_activity_date"], reverse=query.get("order") != "asc")
        items = [self._filtered("question", each, query["filter"]) for each in found[size * (page - 1) : size * page]]
        counts = {"total": len(found), "page_size": len(items), "quota_max": 10000, "quota_remaining": 9999}
        wrapper = {"items": items, "has_more": len(found) > size * page} | counts | self.extras
        return 200, {"Content-Encoding": "gzip"}, gzip.compress(json.dumps(wrapper).encode(), 1)

    def _filtered(self, kind, post, name):
        """Text and nested posts come only with a filter that includes them. One made elsewhere includes all."""
        kept = {}
        for field, value in post.items():
            is_nested = field in ("answers", "comments")
            if (
                not (is_nested or field == "body_markdown")
                or name not in self._filters
                or f"{kind}.{field}" in self._filters[name]
            ):
                kept[field] = [self._filtered(field[:-1], each, name) for each in value] if is_nested else value
        return kept
