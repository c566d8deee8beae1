FROM busybox:local
COPY probe /bin/
RUN chmod 755 /bin/probe && echo app:x:1500:1500::/home/app:/bin/sh >>/etc/passwd &&\
    printf '%s\n' app:x:1500: staff:x:50:app audio:x:29: >>/etc/group
ENTRYPOINT ["probe"]
