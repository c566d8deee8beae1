ARG IMAGES
FROM $IMAGES/probe
RUN mkdir -m 750 /data && chown app:app /data
USER app
