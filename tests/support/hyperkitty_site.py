"""HyperKitty without Mailman, run by its own Python: `hyperkitty_site.py FOLDER PORT`. A POST adds mail to a list."""

import email
import email.policy
import sys
from socketserver import ThreadingMixIn
from wsgiref.simple_server import WSGIServer, make_server

import django
from django.conf import settings
from django.core.management import call_command
from django.core.wsgi import get_wsgi_application
from django.db import transaction
from hyperkitty.tests import settings_test


class Server(ThreadingMixIn, WSGIServer):
    request_queue_size = 128


def configure(folder, port):
    values = {name: value for name, value in vars(settings_test).items() if name.isupper()}
    apps = [app for app in values["INSTALLED_APPS"] if "providers" not in app and "fedora" not in app]
    values["DATABASES"]["default"]["NAME"] = f"{folder}/hyperkitty.db"
    values["Q_CLUSTER"]["sync"] = False
    values |= {
        "INSTALLED_APPS": apps,
        "MIGRATION_MODULES": {app.rpartition(".")[2]: None for app in apps},  # making the tables outright is quicker
        "HAYSTACK_CONNECTIONS": {"default": {"ENGINE": "haystack.backends.simple_backend.SimpleEngine"}},
        "HAYSTACK_SIGNAL_PROCESSOR": "haystack.signals.BaseSignalProcessor",
        "MAILMAN_REST_API_URL": f"http://127.0.0.1:{port}/no-core",
        "ALLOWED_HOSTS": ["127.0.0.1"],
        "HYPERKITTY_BATCH_MODE": True,
        "HYPERKITTY_ENABLE_GRAVATAR": False,
        "STATIC_ROOT": f"{folder}/static",
        "DEBUG": False,
    }
    settings.configure(**values)
    django.setup()
    call_command("migrate", run_syncdb=True, verbosity=0)


def with_delivery(site):
    from hyperkitty.lib.incoming import add_to_list

    def application(environment, start_response):
        if environment["REQUEST_METHOD"] != "POST":
            return site(environment, start_response)
        _, how, name = environment["PATH_INFO"].split("/")
        with transaction.atomic():
            for raw in environment["wsgi.input"].read(int(environment["CONTENT_LENGTH"])).split(b"\0"):
                message = email.message_from_bytes(raw, policy=email.policy.default)
                if how == "import":
                    message.set_unixfrom(f"From someone {message['Date'].datetime.ctime()}")
                add_to_list(name, message)
        start_response("204 No Content", [])
        return []

    return application


if __name__ == "__main__":
    configure(*sys.argv[1:])
    make_server("127.0.0.1", int(sys.argv[2]), with_delivery(get_wsgi_application()), Server).serve_forever()
