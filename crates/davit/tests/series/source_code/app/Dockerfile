FROM busybox:local
ENV DEBUG=1
COPY . /app
WORKDIR /app
CMD ["sh", "-c", "trap exit TERM; sleep inf & wait"]
