ARG IMAGES
FROM $IMAGES/probe
RUN mkdir -m 750 /state && echo from the image >/state/seed && chown -R app:app /state
VOLUME /state
USER app
