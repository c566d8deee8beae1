ARG IMAGES
FROM $IMAGES/probe
HEALTHCHECK --interval=1s --retries=100 CMD echo yes >/tmp/www/healthy
