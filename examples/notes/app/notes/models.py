"""The application's one table."""

from django.db import models


class Note(models.Model):
    text = models.TextField()
