"""The views of the page, in the order of the navigation.

To add one, write a module here with a `VIEW`, and a template `views/NAME.html` that extends `shell.html`. It is then
served at `/NAME`. `parts.html` and `charts.html` have the macros, and `web/charts.py` makes their values. To add to
an event's detail, see `event.PANELS`.
"""

from tidings.web.views import (
    artifact,
    code,
    documents,
    event,
    for_me,
    manage,
    overview,
    people,
    person,
    source,
    timeline,
)

VIEWS = [
    timeline.VIEW,
    for_me.VIEW,
    overview.VIEW,
    people.VIEW,
    code.VIEW,
    documents.VIEW,
    manage.VIEW,
    source.VIEW,
    person.VIEW,
    artifact.VIEW,
    event.VIEW,
]
ROUTES = [*event.ROUTES, *for_me.ROUTES, *people.ROUTES, *source.ROUTES, *documents.ROUTES]
