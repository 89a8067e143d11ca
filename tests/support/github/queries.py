"""Executes queries against GitHub's real schema, and charges for them by GitHub's rule."""

from functools import cache, lru_cache

import graphql

from tests.support.github.records import BASE_SHA, JOINED, node_id, when
from tests.support.servers import shared_data
from tidings.times import epoch, iso

MOST_NODES = 500_000
_CONTENTS = {"+1": "THUMBS_UP", "-1": "THUMBS_DOWN"}


@cache
def schema():
    return graphql.build_schema(shared_data("github/schema.graphql").read_text(), assume_valid=True, no_location=True)


class Failure(Exception):
    def __init__(self, kind, message):
        super().__init__(message)
        self.kind = kind


@lru_cache(64)
def prepared(text):
    """The query's document, its points, and the most nodes that it could bring."""
    document = graphql.parse(text, no_location=True)
    if errors := graphql.validate(schema(), document):
        raise Failure("INVALID", errors[0].message)
    fragments = {each.name.value: each for each in document.definitions if each.kind == "fragment_definition"}

    def tally(node, parent_type):
        requests = nodes = 0
        for each in node.selection_set.selections:
            if each.kind != "field":
                inner = fragments[each.name.value] if each.kind == "fragment_spread" else each
                below = tally(inner, schema().type_map[inner.type_condition.name.value])
            elif each.selection_set:
                own_type = graphql.get_named_type(parent_type.fields[each.name.value].type)
                below = tally(each, own_type)
                if own_type.name.endswith("Connection"):
                    size = sum(int(given.value.value) for given in each.arguments or () if given.name.value == "first")
                    if not 1 <= size <= 100:
                        raise Failure("MISSING_PAGINATION_BOUNDARIES", f"{each.name.value} needs a first of 1 to 100")
                    below = 1 + size * below[0], size + size * below[1]
            else:
                continue
            requests, nodes = requests + below[0], nodes + below[1]
        return requests, nodes

    requests, nodes = tally(document.definitions[0], schema().query_type)
    if nodes > MOST_NODES:
        raise Failure("MAX_NODE_LIMIT_EXCEEDED", f"This query requests up to {nodes} possible nodes")
    return document, max(round(requests / 100), 1), nodes


def execute(hub, document):
    result = graphql.execute_sync(schema(), document, Nodes(hub).root())
    errors = [
        {"type": getattr(error.original_error, "kind", "INTERNAL"), "path": error.path, "message": error.message}
        for error in result.errors or ()
    ]
    return {"data": result.data} | ({"errors": errors} if errors else {})


def missing(what):
    raise Failure("NOT_FOUND", f"Could not resolve to {what}.")


class Nodes:
    """The world's things as the schema's types. A function is a field that is worked out when it is asked for."""

    def __init__(self, hub):
        self.hub, self.records, self.known = hub, hub.records, hub.nodes

    def root(self):
        def repository(_, owner, name, **__):
            repositories, wanted = self.hub.world.repositories, f"{owner}/{name}".lower()
            named = [each for each in repositories if each.full_name.lower() == wanted]
            named += [each for each in repositories if wanted in each.former_names]
            return self.repository(named[0]) if named else missing(f"a Repository with the name '{owner}/{name}'")

        def user(_, login):
            user = self.hub.world.users.get(login)
            return self.profile(user) if user and user.kind == "User" and not user.hidden else missing("a User")

        return {"repository": repository, "user": user, "node": lambda _, id: self.known.get(id) or missing("a node")}

    def node(self, thing, kind=None, **fields):
        self.known[node_id(thing)] = node = {"__typename": kind or thing.kind, "id": node_id(thing), **fields}
        return node

    def listed(self, things, write):
        def resolve(_, first, after=None, **__):
            start = int(after or 0)
            end = start + min(first, self.hub.longest_nested_list)
            place = {"hasNextPage": end < len(things), "endCursor": str(min(end, len(things)))}
            return {"totalCount": len(things), "pageInfo": place, "nodes": [write(each) for each in things[start:end]]}

        return resolve

    def actor(self, user):
        return user and {
            "__typename": user.kind,
            "id": node_id(user),
            "login": user.login.removesuffix("[bot]"),
            "databaseId": user.id,
            "avatarUrl": f"{self.hub.url}/avatars/{user.id}",
            "isSiteAdmin": False,
        }

    def profile(self, user):
        known, group = self.records.profile(user), self.records.organisation()
        own = {"id": "O_7", "login": "acme", "databaseId": 7, "avatarUrl": group["avatar_url"], "description": ""}
        return self.actor(user) | {
            **{name: known[name] for name in ("name", "location", "email")},
            **{name: {"totalCount": known[name]} for name in ("followers", "following")},
            "repositories": {"totalCount": known["public_repos"]},
            "isHireable": False,
            "createdAt": JOINED,
            "updatedAt": JOINED,
            "organizations": self.listed([own], dict),
        }

    def repository(self, repository):
        def numbered(things, write, kind):
            def resolve(_, number):
                thing = things.get(number)
                if number in self.hub.forbidden_numbers:
                    raise Failure("FORBIDDEN", "Resource not accessible by integration")
                is_there = thing and bool(getattr(thing, "pull", None)) == (kind == "PullRequest")
                return write(thing) if is_there else missing(f"a {kind} with the number of {number}")

            return resolve

        def discussions(info, orderBy, **paging):  # noqa: N803
            assert orderBy == {"field": "UPDATED_AT", "direction": "DESC"}
            topics = sorted(repository.discussions.values(), key=lambda each: -each.updated)
            return self.listed(topics, self.post)(info, **paging)

        return {
            "id": f"R_{repository.id}",
            "databaseId": repository.id,
            "name": repository.name,
            "nameWithOwner": repository.full_name,
            "url": f"{self.hub.url}/{repository.full_name}",
            **dict.fromkeys(("isPrivate", "isFork", "isArchived"), False),
            **dict.fromkeys(("createdAt", "updatedAt", "pushedAt"), JOINED),
            "forkCount": 0,
            "stargazerCount": repository.stars,
            "issue": numbered(repository.issues, self.issue, "Issue"),
            "pullRequest": numbered(repository.issues, self.pull_request, "PullRequest"),
            "discussion": numbered(repository.discussions, self.post, "Discussion"),
            "discussions": discussions,
        }

    def writing(self, thing, url):
        return {
            "fullDatabaseId": str(thing.id),
            "url": url,
            "body": thing.body,
            "author": self.actor(thing.user),
            "authorAssociation": "CONTRIBUTOR",
            "createdAt": when(thing),
            "updatedAt": iso(thing.updated),
            "reactions": self.listed(thing.reactions, self.reaction),
        }

    def reaction(self, reaction):
        content = _CONTENTS.get(reaction.content, reaction.content.upper())
        own = {"databaseId": reaction.id, "content": content, "createdAt": when(reaction)}
        return own | {"id": node_id(reaction), "user": self.actor(reaction.user)}

    def ticket(self, issue):
        def timeline(info, itemTypes, since=None, **paging):  # noqa: N803
            kinds = {each.title().replace("_", "") for each in itemTypes}
            steps = sorted(issue.events + (issue.pull.reviews if issue.pull else []), key=lambda each: each.created)
            wanted = [each for each in steps if each.kind in kinds and (not since or each.created > epoch(since))]
            # The total is of all steps, whatever was asked for.
            return self.listed(wanted, self.step)(info, **paging) | {"totalCount": len(steps) + len(issue.comments)}

        return self.writing(issue, self.records.page(issue)) | {
            "number": issue.number,
            "closed": bool(issue.closing),
            "closedAt": when(issue.closing),
            "comments": self.listed(issue.comments, self.comment),
            "timelineItems": timeline,
        }

    def issue(self, issue):
        return self.node(issue, **self.ticket(issue))

    def comment(self, comment):
        return self.node(comment, **self.writing(comment, self.records.anchor(comment)))

    def step(self, step):
        if step.kind == "PullRequestReview":
            return self.review(step)
        label = {"name": "bug", "isDefault": True, "createdAt": JOINED, "updatedAt": JOINED}
        own = {"createdAt": when(step), "actor": self.actor(step.user), "url": self.records.anchor(step)}
        return self.node(step, **own, label=label, pullRequest=lambda _: self.pull_request(step.parent))

    def pull_request(self, issue):
        pull, repository = issue.pull, self.repository(issue.repository)
        firsts = [comment for comment in pull.comments if not comment.reply_to]
        change = {"additions": 3, "deletions": 1, "changeType": "MODIFIED"}
        return self.node(
            pull,
            **self.ticket(issue) | {"fullDatabaseId": str(pull.id)},
            isDraft=False,
            merged=bool(pull.merge),
            mergedAt=when(pull.merge),
            mergedBy=pull.merge and self.actor(pull.merge.user),
            mergeCommit=pull.merge and {"oid": "c" * 40},
            mergeable="UNKNOWN",
            maintainerCanModify=False,
            additions=3 * len(pull.files),
            deletions=len(pull.files),
            changedFiles=len(pull.files),
            baseRefName="main",
            baseRefOid=BASE_SHA,
            baseRepository=repository,
            headRefName=f"topic-{issue.number}",
            headRefOid=pull.commits[-1],
            headRepository=repository,
            headRepositoryOwner={"__typename": "Organization", "login": issue.repository.owner},
            commits=self.listed(pull.commits, lambda sha: {"commit": {"oid": sha}}),
            files=self.listed(pull.files, lambda path: {"path": path} | change),
            reviews=self.listed(pull.reviews, self.review),
            reviewRequests=self.listed(pull.reviewers, lambda user: {"requestedReviewer": self.actor(user)}),
            reviewThreads=self.listed(firsts, self.thread),
        )

    def review(self, review):
        return self.node(
            review,
            **self.writing(review, self.records.anchor(review)),
            state=review.state,
            submittedAt=None if review.state == "PENDING" else when(review),
            commit={"oid": review.parent.pull.commits[-1]},
            pullRequest=lambda _: self.pull_request(review.parent),
        )

    def thread(self, first):
        comments = [each for each in first.parent.pull.comments if each is first or each.reply_to is first]
        name = f"Thread_{first.id}"
        self.known[name] = {"__typename": "PullRequestReviewThread", "id": name, "diffSide": "RIGHT"}
        self.known[name] |= {"subjectType": "LINE", "comments": self.listed(comments, self.review_comment)}
        return self.known[name]

    def review_comment(self, comment):
        pull = comment.parent.pull
        return self.node(
            comment,
            **self.writing(comment, self.records.anchor(comment)),
            **dict.fromkeys(("position", "originalPosition", "line", "originalLine"), 1),
            state="SUBMITTED",
            path=pull.files[0],
            diffHunk="@@ -1 +1 @@",
            commit={"oid": pull.commits[-1]},
            originalCommit={"oid": pull.commits[0]},
            pullRequestReview={"fullDatabaseId": str(comment.review.id)},
            replyTo=comment.reply_to and {"fullDatabaseId": str(comment.reply_to.id)},
        )

    def post(self, post):
        topic, below = post.parent or post, self.listed(post.comments, self.post)
        url = f"{self.hub.url}/acme/rocket/discussions/{topic.number}" + f"#discussioncomment-{post.id}" * bool(
            post.parent
        )
        own = {"number": topic.number, "title": topic.title, "closed": False, "category": {"name": "Q&A"}}
        return self.node(post, **self.writing(post, url), **own, isAnswer=False, comments=below, replies=below)
