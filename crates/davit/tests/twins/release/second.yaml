x-second: &second {environment: {RELEASE: second}}

services:
  hook: *second
  signal: *second
  short-grace: *second
  default-grace: *second
  anonymous: *second
  migrate: *second
  web: *second
  visitor: *second
