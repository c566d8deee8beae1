FROM busybox:local
COPY proxy.conf /etc/
ENTRYPOINT ["sh", "-c", "sed -i s/PORT/80/ /etc/proxy.conf && exec \"$@\"", "sh"]
CMD ["sh", "-c", "trap exit TERM; sleep inf & wait"]
