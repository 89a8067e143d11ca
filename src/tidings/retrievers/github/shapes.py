"""What is asked of GraphQL about issues, pull requests and people. No field needs a scope beyond reading them."""

from tidings.retrievers.github.graphql import Nested, Shape

_USER = "id login databaseId avatarUrl isSiteAdmin"
ACTOR = (
    "{__typename login ...on User{id databaseId avatarUrl isSiteAdmin} ...on Bot{id databaseId avatarUrl}"
    " ...on Mannequin{id databaseId avatarUrl} ...on Organization{avatarUrl}}"
)
_WRITING = f"fullDatabaseId url body authorAssociation author{ACTOR}"
_REPOSITORY = """{id databaseId name nameWithOwner url description homepageUrl isPrivate isFork isArchived
    forkCount stargazerCount createdAt updatedAt pushedAt}"""

_REACTIONS = Nested(Shape("Reaction", f"id databaseId content createdAt user{{{_USER}}}"), 5)
_COMMENTS = Nested(Shape("IssueComment", f"{_WRITING} createdAt updatedAt", {"reactions": _REACTIONS}), 100)
_CHANGE = f"{{createdAt actor{ACTOR}}}"
_CLOSINGS = f"__typename ...on ClosedEvent{_CHANGE} ...on ReopenedEvent{_CHANGE}"

ISSUE = Shape(
    "Issue",
    "",
    {
        "comments": _COMMENTS,
        "reactions": _REACTIONS,
        "timelineItems": Nested(Shape("IssueTimelineItems", _CLOSINGS), 10, "itemTypes:[CLOSED_EVENT REOPENED_EVENT]"),
    },
)

PULL_REQUEST_AS_ISSUE = Shape("PullRequest", "", {"comments": _COMMENTS, "reactions": _REACTIONS})

_REVIEW_COMMENT = Shape(
    "PullRequestReviewComment",
    f"""{_WRITING} createdAt updatedAt state path diffHunk line originalLine startLine originalStartLine
    position originalPosition commit{{oid}} originalCommit{{oid}} pullRequestReview{{fullDatabaseId}}
    replyTo{{fullDatabaseId}}""",
    {"reactions": _REACTIONS},
)

PULL_REQUEST = Shape(
    "PullRequest",
    f"""fullDatabaseId isDraft merged mergedAt mergedBy{ACTOR} mergeCommit{{oid}} mergeable maintainerCanModify
    additions deletions changedFiles baseRefName baseRefOid baseRepository{_REPOSITORY}
    headRefName headRefOid headRepository{_REPOSITORY} headRepositoryOwner{{login}}""",
    {
        "comments": _COMMENTS,
        "commits": Nested(Shape("PullRequestCommit", "commit{oid}"), 50),
        "files": Nested(Shape("PullRequestChangedFile", "path additions deletions changeType"), 50),
        "reviews": Nested(Shape("PullRequestReview", f"id {_WRITING} state submittedAt commit{{oid}}"), 30),
        "reviewRequests": Nested(Shape("ReviewRequest", f"requestedReviewer{{...on User{{{_USER}}}}}"), 15),
        "reviewThreads": Nested(
            Shape(
                "PullRequestReviewThread",
                "diffSide startDiffSide subjectType",
                {"comments": Nested(_REVIEW_COMMENT, 4)},
            ),
            10,
        ),
        "timelineItems": Nested(
            Shape("PullRequestTimelineItems", f"{_CLOSINGS} ...on MergedEvent{_CHANGE}"),
            10,
            "itemTypes:[CLOSED_EVENT REOPENED_EVENT MERGED_EVENT]",
        ),
    },
)

# This one does need more: read:user for the address, and read:org.
PROFILE = Shape(
    "User",
    f"""{_USER} name company websiteUrl location email isHireable bio twitterUsername createdAt updatedAt
    followers(first:1){{totalCount}} following(first:1){{totalCount}}
    repositories(first:1 privacy:PUBLIC ownerAffiliations:[OWNER]){{totalCount}}""",
    {"organizations": Nested(Shape("Organization", "id login databaseId avatarUrl description"), 30)},
)
