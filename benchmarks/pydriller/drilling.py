"""Prints attributes of changed files with PyDriller: drilling.py REPOSITORY COMMITS.json ATTRIBUTE..."""

import json
import sys
from pathlib import Path

from pydriller import Git

path, listing, *attributes = sys.argv[1:]
repository = Git(path)
for commit in map(repository.get_commit, json.loads(Path(listing).read_text())):
    files = {
        file.new_path or file.old_path: [getattr(file, name) for name in attributes] for file in commit.modified_files
    }
    print(json.dumps({"commit": commit.hash, "author": commit.author.name, "message": commit.msg, "files": files}))
