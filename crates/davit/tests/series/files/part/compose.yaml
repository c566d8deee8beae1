secrets:
  token: {environment: PART_TOKEN}
