"""The world's things as the REST API writes them."""

from collections import Counter
from urllib.parse import quote

from tidings.times import iso

EMOJI = ("+1", "-1", "laugh", "hooray", "confused", "heart", "rocket", "eyes")
_DIGITS_AS_LETTERS = str.maketrans("0123456789", "abcdefghij")
BASE_SHA = "b" * 40
JOINED = "2015-01-01T00:00:00Z"


def node_id(thing):
    return f"{thing.kind}_{thing.id}"


def when(event):
    return event and iso(event.created)


class Records:
    def __init__(self, site):
        self.site, self.api = site, f"{site}/api/v3"

    def home(self, repository):
        return f"{self.api}/repos/{repository.full_name}"

    def page(self, issue):
        return f"{self.site}/{issue.repository.full_name}/{'pull' if issue.pull else 'issues'}/{issue.number}"

    def anchor(self, thing):
        prefixes = {
            "IssueComment": "issuecomment-",
            "PullRequestReview": "pullrequestreview-",
            "PullRequestReviewComment": "discussion_r",
        }
        return f"{self.page(thing.parent)}#{prefixes.get(thing.kind, 'event-')}{thing.id}"

    def user(self, user):
        if user is None:
            return None
        url = f"{self.api}/users/{quote(user.login)}"
        return {
            "login": user.login,
            "id": user.id,
            "node_id": node_id(user),
            "avatar_url": f"{self.site}/avatars/{user.id}",
            "gravatar_id": "",
            "url": url,
            "html_url": f"{self.site}/{'apps/' * (user.kind == 'Bot')}{user.login.removesuffix('[bot]')}",
            "followers_url": f"{url}/followers",
            "following_url": url + "/following{/other_user}",
            "gists_url": url + "/gists{/gist_id}",
            "starred_url": url + "/starred{/owner}{/repo}",
            "subscriptions_url": f"{url}/subscriptions",
            "organizations_url": f"{url}/orgs",
            "repos_url": f"{url}/repos",
            "events_url": url + "/events{/privacy}",
            "received_events_url": f"{url}/received_events",
            "type": user.kind,
            "site_admin": False,
        }

    def profile(self, user):
        return self.user(user) | {
            "name": user.login.translate(_DIGITS_AS_LETTERS).title(),
            "company": None,
            "blog": "",
            "location": "Lisbon",
            "email": f"{user.login}@example.org" if user.kind == "User" else None,
            "hireable": None,
            "bio": None,
            "twitter_username": None,
            "public_repos": 2,
            "public_gists": 0,
            "followers": 3,
            "following": 4,
            "created_at": JOINED,
            "updated_at": JOINED,
        }

    def organisation(self):
        url = f"{self.api}/orgs/acme"
        links = {f"{name}_url": f"{url}/{name}" for name in ("repos", "events", "hooks", "issues")}
        links |= {f"{name}_url": f"{url}/{name}{{/member}}" for name in ("members", "public_members")}
        avatar = f"{self.site}/avatars/7"
        return {
            "login": "acme",
            "id": 7,
            "node_id": "O_7",
            "url": url,
            "avatar_url": avatar,
            "description": "",
            **links,
        }

    def repository(self, repository):
        return {
            "id": repository.id,
            "node_id": f"R_{repository.id}",
            "name": repository.name,
            "full_name": repository.full_name,
            "owner": {"login": repository.owner},
            "url": self.home(repository),
            "html_url": f"{self.site}/{repository.full_name}",
            "description": None,
            "homepage": None,
            "private": False,
            "fork": False,
            "archived": False,
            "forks_count": 0,
            "stargazers_count": repository.stars,
            **dict.fromkeys(("created_at", "updated_at", "pushed_at"), JOINED),
        }

    def _writing(self, thing, url, page):
        counts = Counter(reaction.content for reaction in thing.reactions)
        totals = {"url": f"{url}/reactions", "total_count": len(thing.reactions)}
        return {
            "id": thing.id,
            "node_id": node_id(thing),
            "url": url,
            "html_url": page,
            "body": thing.body,
            "user": self.user(thing.user),
            "author_association": "CONTRIBUTOR",
            "created_at": iso(thing.created),
            "updated_at": iso(thing.updated),
            "reactions": totals | {each: counts[each] for each in EMOJI},
        }

    def issue(self, issue):
        home, page = self.home(issue.repository), self.page(issue)
        url = f"{home}/issues/{issue.number}"
        was_reopened = any(event.what == "reopened" for event in issue.events)
        record = self._writing(issue, url, page) | {
            "repository_url": home,
            "labels_url": url + "/labels{/name}",
            "comments_url": f"{url}/comments",
            "events_url": f"{url}/events",
            "number": issue.number,
            "title": issue.title,
            "state": "closed" if issue.closing else "open",
            "state_reason": None
            if issue.pull
            else "completed"
            if issue.closing
            else (was_reopened and "reopened") or None,
            "locked": False,
            "labels": [],
            "milestone": None,
            "assignee": self.user(next(iter(issue.assignees), None)),
            "assignees": [self.user(each) for each in issue.assignees],
            "comments": len(issue.comments),
            "closed_at": when(issue.closing),
            "closed_by": issue.closing and self.user(issue.closing.user),
        }
        if issue.pull:
            links = {"html_url": page, "diff_url": f"{page}.diff", "patch_url": f"{page}.patch"}
            record["pull_request"] = links | {
                "url": f"{home}/pulls/{issue.number}",
                "merged_at": when(issue.pull.merge),
            }
        return record

    def pull_request(self, issue):
        shared, pull, repository = self.issue(issue), issue.pull, issue.repository
        home, url = self.home(repository), shared["pull_request"]["url"]
        links = {
            "issue": shared["url"],
            "comments": shared["comments_url"],
            "review_comments": f"{url}/comments",
            "review_comment": home + "/pulls/comments{/number}",
            "commits": f"{url}/commits",
            "statuses": f"{home}/statuses/{pull.commits[-1]}",
        }

        def branch(name, sha):
            owner = {"label": f"{repository.owner}:{name}", "user": {"login": repository.owner}}
            return owner | {"ref": name, "sha": sha, "repo": self.repository(repository)}

        own = ("repository_url", "labels_url", "events_url", "state_reason", "closed_by", "reactions", "pull_request")
        return {
            **{name: value for name, value in shared.items() if name not in own},
            **shared["pull_request"],
            **{f"{name}_url": link for name, link in links.items()},
            "_links": {name: {"href": to} for name, to in (links | {"self": url, "html": shared["html_url"]}).items()},
            "id": pull.id,
            "node_id": node_id(pull),
            "draft": False,
            "merged": bool(pull.merge),
            "merged_by": pull.merge and self.user(pull.merge.user),
            "merge_commit_sha": pull.merge and "c" * 40,
            "mergeable": None,
            "mergeable_state": "unknown",
            "auto_merge": None,
            "maintainer_can_modify": False,
            "additions": 3 * len(pull.files),
            "deletions": len(pull.files),
            "changed_files": len(pull.files),
            "commits": len(pull.commits),
            "review_comments": len(pull.comments),
            "requested_reviewers": [self.user(each) for each in pull.reviewers],
            "base": branch("main", BASE_SHA),
            "head": branch(f"topic-{issue.number}", pull.commits[-1]),
        }

    def comment(self, comment):
        home = self.home(comment.parent.repository)
        record = self._writing(comment, f"{home}/issues/comments/{comment.id}", self.anchor(comment))
        return record | {"issue_url": f"{home}/issues/{comment.parent.number}"}

    def _of_pull_request(self, thing, /, **links):
        url = f"{self.home(thing.parent.repository)}/pulls/{thing.parent.number}"
        links |= {"html": self.anchor(thing), "pull_request": url}
        hrefs = {name: {"href": link} for name, link in links.items()}
        return {"pull_request_url": url, "_links": hrefs, "commit_id": thing.parent.pull.commits[-1]}

    def review(self, review):
        written = self._writing(review, "", self.anchor(review))
        kept = {name: written[name] for name in ("id", "node_id", "html_url", "body", "user", "author_association")}
        submitted = {} if review.state == "PENDING" else {"submitted_at": when(review)}
        return kept | self._of_pull_request(review) | submitted | {"state": review.state}

    def review_comment(self, comment):
        url = f"{self.home(comment.parent.repository)}/pulls/comments/{comment.id}"
        return {
            **self._writing(comment, url, self.anchor(comment)),
            **self._of_pull_request(comment, self=url),
            **({"in_reply_to_id": comment.reply_to.id} if comment.reply_to else {}),
            **dict.fromkeys(("position", "original_position", "line", "original_line"), 1),
            **dict.fromkeys(("start_line", "original_start_line", "start_side")),
            "pull_request_review_id": comment.review.id,
            "original_commit_id": comment.parent.pull.commits[0],
            "path": comment.parent.pull.files[0],
            "diff_hunk": "@@ -1 +1 @@",
            "side": "RIGHT",
            "subject_type": "line",
        }

    def reaction(self, reaction):
        record = {"id": reaction.id, "node_id": node_id(reaction), "user": self.user(reaction.user)}
        return record | {"content": reaction.content, "created_at": when(reaction)}

    def event(self, event):
        return {
            "id": event.id,
            "node_id": node_id(event),
            "url": f"{self.home(event.parent.repository)}/issues/events/{event.id}",
            "actor": self.user(event.user),
            "event": event.what,
            "commit_id": None,
            "commit_url": None,
            "created_at": when(event),
        }

    def release(self, repository, release):
        url = f"{self.home(repository)}/releases/{release.id}"
        return {
            "id": release.id,
            "node_id": node_id(release),
            "url": url,
            "html_url": f"{self.site}/{repository.full_name}/releases/tag/{release.tag}",
            **{f"{name}_url": f"{url}/{name}" for name in ("assets", "upload", "tarball", "zipball")},
            "tag_name": release.tag,
            "target_commitish": "main",
            "name": None,
            "body": release.body,
            "draft": release.draft,
            "prerelease": False,
            "created_at": when(release),
            "published_at": None if release.draft else when(release),
            "updated_at": iso(release.updated),
            "author": self.user(release.user),
            "assets": [{"name": "rocket.zip", "download_count": release.downloads}],
        }
