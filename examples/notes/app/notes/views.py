"""GET lists the notes, and POST queues a new one for the worker."""

from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.urls import path
from redis import Redis

from notes.models import Note


def notes(request: HttpRequest) -> HttpResponse:
    if request.method == "POST":
        Redis.from_url(settings.REDIS_URL).rpush("queue", request.body)
        return HttpResponse(status=202)
    return HttpResponse((f"{note.text}\n" for note in Note.objects.order_by("id")), content_type="text/plain")


urlpatterns = [path("", notes)]
