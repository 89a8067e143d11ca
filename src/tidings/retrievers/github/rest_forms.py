"""GraphQL's nodes, in the form that the REST API gives the same things."""

from collections import Counter
from typing import NamedTuple
from urllib.parse import quote

from tidings.model import Json
from tidings.retrievers.github.graphql import nodes_of

_EMOJI = {"THUMBS_UP": "+1", "THUMBS_DOWN": "-1"}
_REACTIONS = ("+1", "-1", "laugh", "hooray", "confused", "heart", "rocket", "eyes")
_USER_LINKS = {
    "followers_url": "followers",
    "following_url": "following{/other_user}",
    "gists_url": "gists{/gist_id}",
    "starred_url": "starred{/owner}{/repo}",
    "subscriptions_url": "subscriptions",
    "organizations_url": "orgs",
    "repos_url": "repos",
    "events_url": "events{/privacy}",
    "received_events_url": "received_events",
}
_ORGANISATION_LINKS = {name: name for name in ("repos", "events", "hooks", "issues")} | {
    name: name + "{/member}" for name in ("members", "public_members")
}
_AS_ON_THE_ISSUE = (
    *("number", "state", "locked", "active_lock_reason", "title", "body", "user", "author_association", "labels"),
    *("milestone", "assignee", "assignees", "comments", "created_at", "updated_at", "closed_at", "html_url"),
)


class Forms(NamedTuple):
    api: str
    """The REST API's address, with its last slash."""
    site: str

    def user(self, actor: Json | None) -> Json | None:
        if not actor:
            return None
        kind, name = actor.get("__typename", "User"), actor["login"]
        login = f"{name.removesuffix('[bot]')}[bot]" if kind == "Bot" else name
        url = f"{self.api}users/{quote(login)}"
        return {
            "login": login,
            "id": actor.get("databaseId"),
            "node_id": actor.get("id"),
            "avatar_url": actor.get("avatarUrl"),
            "gravatar_id": "",
            "url": url,
            "html_url": f"{self.site}/apps/{name}" if kind == "Bot" else f"{self.site}/{name}",
            **{link: f"{url}/{path}" for link, path in _USER_LINKS.items()},
            "type": kind,
            "site_admin": actor.get("isSiteAdmin", False),
        }

    def profile(self, node: Json) -> Json:
        return (self.user(node) or {}) | {
            "name": node["name"],
            "company": node["company"],
            "blog": node["websiteUrl"] or "",
            "location": node["location"],
            "email": node["email"] or None,
            "hireable": node["isHireable"] or None,
            "bio": node["bio"] or None,
            "twitter_username": node["twitterUsername"],
            "public_repos": node["repositories"]["totalCount"],
            "followers": node["followers"]["totalCount"],
            "following": node["following"]["totalCount"],
            "created_at": node["createdAt"],
            "updated_at": node["updatedAt"],
            "organizations": [self._organisation(each) for each in nodes_of(node, "organizations")],
        }

    def issue(self, issue: Json, node: Json) -> Json:
        home = self._home(issue)
        return issue | {"comments_data": self._comments(issue, home, node), "reactions_data": self._reactions(node)}

    def pull_request(self, issue: Json, node: Json) -> Json:
        home, number, page = self._home(issue), issue["number"], issue.get("html_url")
        url = f"{home}/pulls/{number}"
        links = {
            "issue": f"{home}/issues/{number}",
            "comments": f"{home}/issues/{number}/comments",
            "review_comments": f"{url}/comments",
            "review_comment": f"{home}/pulls/comments{{/number}}",
            "commits": f"{url}/commits",
            "statuses": f"{home}/statuses/{node['headRefOid']}",
        }
        review_comments = [
            self._review_comment(home, url, thread, comment)
            for thread in nodes_of(node, "reviewThreads")
            for comment in nodes_of(thread, "comments")
            if comment["state"] != "PENDING"
        ]
        base_owner = node["baseRepository"] and node["baseRepository"]["nameWithOwner"].partition("/")[0]
        head_owner = node["headRepositoryOwner"] and node["headRepositoryOwner"]["login"]
        reviewers = (self.user(request["requestedReviewer"]) for request in nodes_of(node, "reviewRequests"))
        return {
            **{name: issue[name] for name in _AS_ON_THE_ISSUE if name in issue},
            **{f"{name}_url": link for name, link in links.items()},
            "id": _id(node),
            "node_id": node["id"],
            "url": url,
            "diff_url": f"{page}.diff",
            "patch_url": f"{page}.patch",
            "_links": _links(self=url, html=page, **links),
            "draft": node["isDraft"],
            "merged": node["merged"],
            "merged_at": node["mergedAt"],
            "merged_by": self.user(node["mergedBy"]),
            "merge_commit_sha": _sha(node["mergeCommit"]),
            "mergeable": {"MERGEABLE": True, "CONFLICTING": False}.get(node["mergeable"]),
            "maintainer_can_modify": node["maintainerCanModify"],
            "additions": node["additions"],
            "deletions": node["deletions"],
            "changed_files": node["changedFiles"],
            "commits": node["commits"]["totalCount"],
            "review_comments": len(review_comments),
            "base": self._branch(base_owner, node["baseRefName"], node["baseRefOid"], node["baseRepository"]),
            "head": self._branch(head_owner, node["headRefName"], node["headRefOid"], node["headRepository"]),
            "requested_reviewers": [reviewer for reviewer in reviewers if reviewer],
            "comments_data": self._comments(issue, home, node),
            "reviews_data": [self._review(url, review) for review in nodes_of(node, "reviews")],
            "review_comments_data": review_comments,
            "commits_data": [_sha(each["commit"]) for each in nodes_of(node, "commits")],
            "files_data": [_file(each) for each in nodes_of(node, "files")],
        }

    def _home(self, issue: Json) -> str:
        return str(issue.get("repository_url") or issue.get("url", "").rpartition("/issues/")[0])

    def _comments(self, issue: Json, home: str, node: Json) -> list[Json]:
        return [
            self._comment(f"{home}/issues/comments/{_id(each)}", each) | {"issue_url": issue.get("url")}
            for each in nodes_of(node, "comments")
        ]

    def _comment(self, url: str, node: Json) -> Json:
        reactions = self._reactions(node)
        counts = Counter(reaction["content"] for reaction in reactions)
        totals = {"url": f"{url}/reactions", "total_count": len(reactions)}
        return self._writing(node) | {
            "url": url,
            "created_at": node["createdAt"],
            "updated_at": node["updatedAt"],
            "reactions": totals | {emoji: counts[emoji] for emoji in _REACTIONS},
            "reactions_data": reactions,
        }

    def _review_comment(self, home: str, pull_request_url: str, thread: Json, node: Json) -> Json:
        url = f"{home}/pulls/comments/{_id(node)}"
        return {
            **self._comment(url, node),
            **({"in_reply_to_id": _id(node["replyTo"])} if node["replyTo"] else {}),
            "pull_request_review_id": _id(node["pullRequestReview"]),
            "pull_request_url": pull_request_url,
            "_links": _links(self=url, html=node["url"], pull_request=pull_request_url),
            "path": node["path"],
            "diff_hunk": node["diffHunk"],
            "commit_id": _sha(node["commit"]),
            "original_commit_id": _sha(node["originalCommit"]),
            "position": node["position"],
            "original_position": node["originalPosition"],
            "line": node["line"],
            "original_line": node["originalLine"],
            "start_line": node["startLine"],
            "original_start_line": node["originalStartLine"],
            "side": thread["diffSide"],
            "start_side": thread["startDiffSide"],
            "subject_type": thread["subjectType"].lower(),
        }

    def _review(self, pull_request_url: str, node: Json) -> Json:
        return self._writing(node) | {
            "state": node["state"],
            "submitted_at": node["submittedAt"],
            "commit_id": _sha(node["commit"]),
            "pull_request_url": pull_request_url,
            "_links": _links(html=node["url"], pull_request=pull_request_url),
        }

    def _writing(self, node: Json) -> Json:
        return {
            "id": _id(node),
            "node_id": node["id"],
            "html_url": node["url"],
            "body": node["body"],
            "user": self.user(node["author"]),
            "author_association": node["authorAssociation"],
        }

    def _reactions(self, node: Json) -> list[Json]:
        return [
            {
                "id": each["databaseId"],
                "node_id": each["id"],
                "user": self.user(each["user"]),
                "content": _EMOJI.get(each["content"], each["content"].lower()),
                "created_at": each["createdAt"],
            }
            for each in nodes_of(node, "reactions")
        ]

    def _branch(self, owner: str | None, name: str, sha: str, repository: Json | None) -> Json:
        return {
            "label": f"{owner}:{name}" if owner else None,
            "ref": name,
            "sha": sha,
            "user": {"login": owner} if owner else None,
            "repo": repository and self._repository(repository),
        }

    def _repository(self, node: Json) -> Json:
        return {
            "id": node["databaseId"],
            "node_id": node["id"],
            "name": node["name"],
            "full_name": node["nameWithOwner"],
            "owner": {"login": node["nameWithOwner"].partition("/")[0]},
            "url": f"{self.api}repos/{node['nameWithOwner']}",
            "html_url": node["url"],
            "description": node["description"],
            "homepage": node["homepageUrl"],
            "private": node["isPrivate"],
            "fork": node["isFork"],
            "archived": node["isArchived"],
            "forks_count": node["forkCount"],
            "stargazers_count": node["stargazerCount"],
            "created_at": node["createdAt"],
            "updated_at": node["updatedAt"],
            "pushed_at": node["pushedAt"],
        }

    def _organisation(self, node: Json) -> Json:
        url = f"{self.api}orgs/{node['login']}"
        return {
            "login": node["login"],
            "id": node["databaseId"],
            "node_id": node["id"],
            "url": url,
            **{f"{name}_url": f"{url}/{path}" for name, path in _ORGANISATION_LINKS.items()},
            "avatar_url": node["avatarUrl"],
            "description": node["description"],
        }


def _file(node: Json) -> Json:
    status = "removed" if node["changeType"] == "DELETED" else node["changeType"].lower()
    return {"filename": node["path"], "status": status, "additions": node["additions"], "deletions": node["deletions"]}


def _id(node: Json | None) -> int | None:
    return int(node["fullDatabaseId"]) if node and node["fullDatabaseId"] else None


def _sha(commit: Json | None) -> str | None:
    return commit["oid"] if commit else None


def _links(**links: str | None) -> Json:
    return {name: {"href": link} for name, link in links.items()}
