"""The addresses and the password come from the environment."""

import os

SECRET_KEY = "example"
ALLOWED_HOSTS = ["*"]
ROOT_URLCONF = "notes.views"
INSTALLED_APPS = ["django.contrib.staticfiles", "notes"]
DEFAULT_AUTO_FIELD = "django.db.models.AutoField"
STATIC_URL = "/static/"
STATIC_ROOT = "/app/collected"
REDIS_URL = os.environ["REDIS_URL"]
DATABASES = {
    "default": {
        "ENGINE": "django.db.backends.postgresql",
        "HOST": os.environ["DATABASE_HOST"],
        "NAME": "notes",
        "USER": "postgres",
        "PASSWORD": os.environ["DATABASE_PASSWORD"],
    }
}
