x-second: &second {environment: {RELEASE: second}}

services:
  own-volume: *second
  volume-above: *second
  own-signal: *second
  web: *second
  visitor: *second
