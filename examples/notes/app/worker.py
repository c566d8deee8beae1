"""Saves the notes that the web application has queued."""

import os

import django
from django.conf import settings
from django.db import connection
from redis import Redis

os.environ["DJANGO_SETTINGS_MODULE"] = "settings"
django.setup()

from notes.models import Note

while True:
    _, text = Redis.from_url(settings.REDIS_URL).blpop("queue")
    Note.objects.create(text=text.decode())
    connection.close()
    print("saved a note", flush=True)
