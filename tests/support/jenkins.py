"""A stand-in for Jenkins, with `tree`, its ranges, `depth`, and `builds` that stop at a hundred."""

import re
from base64 import b64encode
from itertools import count
from urllib.parse import quote, unquote

FOLDER = "org.jenkinsci.plugins.workflow.multibranch.WorkflowMultiBranchProject"
ACCOUNT = {"username": "ines", "token": "t0ken-of-jenkins"}


class Jenkins:
    def __init__(self, site):
        self.url, self.jobs, self._clock = f"{site.url}/ci", {}, count(1_700_000_000_000, 60_000)
        self._grown = count()
        site.routes["*"] = self._answer

    def grow(self, more):
        for _ in range(more):
            number = next(self._grown)
            self.build(*["libs"] * (number % 2), f"job {number % 10}")

    def build(self, *path, **fields):
        builds = self.jobs.setdefault(path, [])
        number = builds[0]["number"] + 1 if builds else 1
        cause = {"shortDescription": "Started by user Ines Vale", "userId": "ines", "userName": "Ines Vale"}
        build = {
            "id": str(number),
            "number": number,
            "url": f"{self._address(path)}{number}/",
            "timestamp": next(self._clock),
        }
        build |= {"building": False, "result": "SUCCESS", "duration": 5000, "actions": [{}, {"causes": [cause]}]}
        builds.insert(0, build | fields)
        return builds[0]

    def _address(self, path):
        return self.url + "/" + "".join(f"job/{quote(name, safe='')}/" for name in path)

    def _node(self, path):
        node = {"name": path[-1], "fullName": "/".join(path), "url": self._address(path)} if path else {}
        if (builds := self.jobs.get(path)) is not None:
            ends = {"lastBuild": builds[0] if builds else None, "firstBuild": builds[-1] if builds else None}
            return (
                node | ends | {"_class": "hudson.model.FreeStyleProject", "builds": builds[:100], "allBuilds": builds}
            )
        children = dict.fromkeys(job[: len(path) + 1] for job in self.jobs if job[: len(path)] == path)
        return node | {"_class": FOLDER, "jobs": list(map(self._node, children))} if children or not path else None

    def _answer(self, request):
        expected = "Basic " + b64encode(":".join(ACCOUNT.values()).encode()).decode()
        if request.headers.get("Authorization", expected) != expected:
            return 401, {}, "<html>Unauthorized</html>"
        place = re.fullmatch(r"/ci((?:/job/[^/]+)*)/api/json", request.path)
        node = place and self._node(tuple(map(unquote, place[1].split("/")[2::2])))
        if not node:
            return 404, {}, "<html>Not Found</html>"
        if "tree" in request.query:
            return _pruned(node, _parsed(iter(re.findall(r"\w+|\{\d+,\d+\}|[\[\]]", request.query["tree"]))))
        node.pop("allBuilds", None)
        stubs = {"jobs": ("name", "url")} | ({} if "depth" in request.query else {"builds": ("number", "url")})
        return node | {
            name: _pruned(node[name], dict.fromkeys(kept, ({}, None))) for name, kept in stubs.items() if name in node
        }


def _parsed(words):
    tree, name = {}, None
    for word in words:
        if word == "]":
            break
        if word == "[":
            tree[name] = (_parsed(words), None)
        elif word.startswith("{"):
            tree[name] = (tree[name][0], slice(*map(int, word[1:-1].split(","))))
        else:
            tree[name := word] = ({}, None)
    return tree


def _pruned(value, tree):
    if isinstance(value, list):
        return [_pruned(member, tree) for member in value]
    if not isinstance(value, dict):
        return value
    wanted = {name: tree.get(name, ({}, None)) for name in value if name in tree or name == "_class"}
    return {name: _pruned(value[name][span] if span else value[name], inner) for name, (inner, span) in wanted.items()}
