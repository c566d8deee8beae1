"""A Django project in one file, with a page that asks PostgreSQL and one that asks Redis."""

import os
from pathlib import Path

from django.conf import settings
from django.core.management import execute_from_command_line
from django.core.wsgi import get_wsgi_application
from django.db import connection
from django.http import HttpResponse
from django.urls import path
from redis import Redis

database = {
    "ENGINE": "django.db.backends.postgresql",
    "HOST": os.environ["DB_HOST"],
    "NAME": "postgres",
    "USER": "postgres",
    "PASSWORD": Path("/run/secrets/password").read_text(),
}
settings.configure(
    ALLOWED_HOSTS=["*"],
    DATABASES={"default": database},
    INSTALLED_APPS=["django.contrib.contenttypes", "django.contrib.sessions"],
    ROOT_URLCONF=__name__,
    SECRET_KEY="unused",
)
application = get_wsgi_application()

urlpatterns = [
    path("tables", lambda _: HttpResponse(" ".join(connection.introspection.table_names()))),
    path("cache", lambda _: HttpResponse(Redis.from_url(os.environ["CACHE_URL"]).echo("answers"))),
]

if __name__ == "__main__":
    execute_from_command_line()
