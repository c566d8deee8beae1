"""Saves the notes that the web application has queued."""

import os
import time

import django
from django.conf import settings
from django.db import connection
from redis import Redis, RedisError

os.environ["DJANGO_SETTINGS_MODULE"] = "settings"
django.setup()

from notes.models import Note

while True:
    try:
        _, text = Redis.from_url(settings.REDIS_URL).blpop("queue")
    except RedisError:
        time.sleep(1)
        continue
    Note.objects.create(text=text.decode())
    connection.close()
    print("saved a note", flush=True)
