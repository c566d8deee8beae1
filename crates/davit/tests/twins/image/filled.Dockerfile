ARG IMAGES
FROM $IMAGES/probe
RUN mkdir /site && echo from the image >/site/page
