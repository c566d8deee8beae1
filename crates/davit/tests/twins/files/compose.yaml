# What a process finds mounted: content, owners, modes, and whether it may write.
x-davit: {binds: carry}

services:
  secrets:
    image: ${IMAGES}/probe
    secrets: [file, {source: variable, target: /etc/given, mode: 0440}]
    configs: [file, {source: content, target: /etc/app/app.conf, mode: 0555}, variable]
    command:
      - |
        for path in /run/secrets/file /etc/given /file /etc/app/app.conf /variable; do
          see "content of $$path" xxd -p $$path
          see "type of $$path" stat -c %F $$path
        done
        for path in /etc/given /etc/app/app.conf /variable; do
          see "mode of $$path" mode $$path
          see "owner of $$path" owner $$path
        done
        see "mode of a secret from a file" mode /run/secrets/file
        can "write to a secret from a file" write /run/secrets/file
        can "write to a config from content" write /etc/app/app.conf
        can "write beside a config" write /etc/app/other.conf

  secret-owner:
    image: ${IMAGES}/probe
    user: "1000"
    secrets: [{source: variable, uid: "1000", gid: "1000", mode: 0400}]
    command:
      - |
        see owner owner /run/secrets/variable
        can read cat /run/secrets/variable

  binds:
    image: ${IMAGES}/probe
    read_only: true
    volumes: ["./site:/site:ro", "./word.txt:/etc/word.txt:ro", "./state:/state"]
    command:
      - |
        see content cat /site/nested/page.txt /site/.hidden /etc/word.txt
        see program /site/run
        see entries ls /site
        see "files found" sh -c 'find /site -type f | sort'
        see type stat -c %F /site/run
        can "write to a read-only folder" write /site/new
        can "write to a read-only file" write /etc/word.txt
        can "write to a data folder" write /state/new
        can "write to the root" write /new
        can "write to /dev/shm" write /dev/shm/new

  writable-bind:
    image: ${IMAGES}/probe
    volumes: ["./settings.txt:/settings", "./site:/copy"]
    labels: {davit.bind./copy: copy}
    command:
      - |
        can write write /settings
        can "write to a copy" sh -c ': >>/copy/nested/page.txt'
        see "files found in a copy" sh -c 'find /copy -type f | sort'

  memory:
    image: ${IMAGES}/probe
    user: "1000"
    shm_size: 32m
    tmpfs: ["/scratch:size=8m"]
    command:
      - |
        for path in /dev/shm /scratch; do
          see "type of $$path" stat -fc %T $$path
          see "size of $$path" size $$path
          see "owner of $$path" owner $$path
          see "mode of $$path" mode $$path
          can "write to $$path" write $$path/new
        done
        cp /bin/busybox /scratch/true
        can "run a program in /scratch" /scratch/true

  tmpfs-mode:
    image: ${IMAGES}/probe
    volumes: [{type: tmpfs, target: /private, tmpfs: {mode: 0700}}]
    command:
      - |
        see mode mode /private
        see "default size of /dev/shm" size /dev/shm

  volumes:
    image: ${IMAGES}/probe
    volumes: ["data:/data", "archive:/archive:ro", /anonymous]
    command:
      - |
        for path in /data /anonymous; do
          see "entries of $$path" ls -a $$path
          see "owner of $$path" owner $$path
          see "mode of $$path" mode $$path
          can "write to $$path" write $$path/new
        done
        can "write to a read-only volume" write /archive/new
  borrower:
    image: ${IMAGES}/probe
    volumes_from: ["volumes:ro"]
    command:
      - |
        see "named volume" patiently cat /data/new
        see "anonymous volume" patiently cat /anonymous/new
        can write write /data/other

volumes: {data: , archive: }
secrets:
  file: {file: word.txt}
  variable: {environment: GIVEN}
configs:
  file: {file: word.txt}
  variable: {environment: GIVEN}
  content: {content: "a: $$b \r\n"}
