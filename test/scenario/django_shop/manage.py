"""A small Django project: manage.py DATABASE COMMAND..., with the database's settings as JSON.

A command is one of Django's own, or a function of shop.work.
"""

import json
import sys

import django
from django.conf import settings
from django.core.management import call_command

database, *commands = sys.argv[1:]
settings.configure(
    DATABASES={"default": json.loads(database)}, USE_TZ=True, SECRET_KEY="test",
    DEFAULT_AUTO_FIELD="django.db.models.BigAutoField",
    PASSWORD_HASHERS=["django.contrib.auth.hashers.MD5PasswordHasher"],
    INSTALLED_APPS=["django.contrib.auth", "django.contrib.contenttypes",
                    "django.contrib.sessions", "shop"])
django.setup()

from shop import work  # noqa: E402

for command in commands:
    if hasattr(work, command):
        getattr(work, command)()
    else:
        call_command(*command.split(), verbosity=0)
