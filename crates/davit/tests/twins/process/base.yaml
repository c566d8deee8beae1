services:
  base:
    image: ${IMAGES}/probe
    environment: {INHERITED: from the base}
