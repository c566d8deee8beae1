ARG IMAGES
FROM $IMAGES/probe
HEALTHCHECK --interval=1h CMD echo yes >/tmp/www/healthy
